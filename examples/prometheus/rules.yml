groups:
  - name: openmonitor-streams
    rules:
      # One series for each stream, cause and severity that someone should know of now:
      # - an alert that is open;
      # - one raised in the last five minutes, which may have begun and ended between two scrapes;
      # - what was known before the monitor went down or back to reading history, since neither ends it;
      # - an earlier cause of an incident that goes on, or a lack of models that an incident hides.
      - record: openmonitor:alert:active
        expr: |
          openmonitor_open_alert
          or clamp(time() - openmonitor_last_alert_timestamp_seconds < 300, 1, 1)
          or (openmonitor:alert:active and on (job, instance) (up == 0 or openmonitor_replaying == 1))
          or (openmonitor:alert:active{cause=~"level|variance|dynamics|stuck"}
              and ignoring (cause) openmonitor_open_alert{cause=~"level|variance|dynamics|stuck"})
          or (openmonitor:alert:active{severity="warning", cause=~"order|season|trend|volatility|misfit"}
              and ignoring (cause, severity) openmonitor_alerting == 1)

      # Its severity is `info` if the monitor extended the set itself, and `warning` if someone has to.
      - alert: ExtendModelSet
        expr: |
          openmonitor:alert:active{severity="info"}
          or openmonitor:alert:active{cause=~"order|season|trend|volatility|misfit"}
        annotations:
          summary: "No model in the set explained {{ $labels.stream }} ({{ $labels.cause }})"
          description: >-
            {{ if eq $labels.severity "info" }}The monitor has extended the model set.{{ else }}Extend
            the model set.{{ end }}

      - alert: StreamChanged
        expr: openmonitor:alert:active{severity="warning", cause!~"order|season|trend|volatility|misfit|silent"}
        annotations:
          summary: "{{ $labels.stream }} has changed ({{ $labels.cause }})"

      - alert: StreamSilent
        expr: openmonitor:alert:active{cause="silent"}
        annotations:
          summary: "{{ $labels.stream }} has stopped giving usable values"

  - name: openmonitor-health
    rules:
      - alert: MonitorDown
        expr: up{job="openmonitor"} == 0 or absent(up{job="openmonitor"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: openmonitor cannot be scraped, so no stream is being watched

      - alert: MonitorBehind
        expr: openmonitor_lag_seconds > 60 or openmonitor_status_age_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: openmonitor is more than a minute behind its input

      - alert: MonitorFailing
        expr: increase(openmonitor_failures_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "openmonitor keeps failing in its {{ $labels.part }}; see its log"

      - alert: MonitorRejectingLines
        expr: |
          sum without (reason) (rate(openmonitor_rejected_lines_total[10m]))
            / rate(openmonitor_lines_total[10m]) > 0.1 unless on (job, instance) openmonitor_replaying == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "openmonitor rejects more than a tenth of the lines from {{ $labels.source }}"
