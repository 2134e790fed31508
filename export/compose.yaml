# TensorFlow Serving on ./models, which export_all.py writes. It has no authentication, so every port is
# published on localhost only.
name: soma-zoo

x-server: &server
  image: tensorflow/serving:2.21.0
  entrypoint: [tensorflow_model_server, --port=8500, --rest_api_port=8501]
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./models:/models:ro
    - ./monitoring.config:/config/monitoring.config:ro
    - ./batching.config:/config/batching.config:ro
    - ./ready.sh:/config/ready.sh:ro

services:
  serving:
    <<: *server
    command:
      - --model_config_file=/models/models.config
      - --model_config_file_poll_wait_seconds=5
      - --allow_version_labels_for_unavailable_models=true
      - --rest_api_timeout_in_ms=300000
      - --monitoring_config_file=/config/monitoring.config
    healthcheck: &ready
      test: [CMD, bash, /config/ready.sh, /models/models.config]
      interval: 10s
      timeout: 10s
      start_period: 300s
    ports: ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]

  # Walks and shapes only, for clients that all send arrays of one shape.
  batched:
    <<: *server
    profiles: [batched]
    command:
      - --model_config_file=/models/batched.config
      - --model_config_file_poll_wait_seconds=5
      - --allow_version_labels_for_unavailable_models=true
      - --rest_api_timeout_in_ms=300000
      - --monitoring_config_file=/config/monitoring.config
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
    healthcheck:
      <<: *ready
      test: [CMD, bash, /config/ready.sh, /models/batched.config]
    ports: ["127.0.0.1:8510:8500", "127.0.0.1:8511:8501"]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
    ports: ["127.0.0.1:9090:9090"]
