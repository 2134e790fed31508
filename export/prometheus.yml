global:
  scrape_interval: 15s

scrape_configs:
  - job_name: soma-zoo
    metrics_path: /monitoring/prometheus/metrics
    static_configs:
      - targets: ["serving:8501"]
