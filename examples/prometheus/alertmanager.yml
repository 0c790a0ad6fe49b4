# One notification for each kind of alert, however many streams raise it. A stream's tags are labels of
# its alerts, so a route can match them: `matchers: [team="pumps"]`.
route:
  receiver: people
  group_by: [alertname, severity]
  group_wait: 10s
  group_interval: 1m

receivers:
  - name: people
    webhook_configs:
      - url: http://127.0.0.1:5001/
        send_resolved: true
