# Scrapes `openmonitor watch SOURCE --metrics :9464`, and hands alerts to an Alertmanager.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: openmonitor  # the rules for a sick monitor look for this name
    static_configs:
      - targets: ["127.0.0.1:9464"]
