name: conformance

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tensorflow-serving:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uv sync --frozen
      - name: Export the zoo
        run: |
          uv run python export/export_all.py
          uv run zoo promote age-fast --repo export/models
      - name: Start the official image
        run: |
          docker compose --file export/compose.yaml up --wait --wait-timeout 600
      - name: Compare it with the repository
        run: |
          uv run zoo check --repo export/models --base-path /models --server http://127.0.0.1:8501
          uv run zoo check --repo export/models --base-path /models --server grpc://127.0.0.1:8500
      - name: Run the conformance suite
        run: uv run pytest tests/conformance
        env:
          ZOO_REST_URL: http://127.0.0.1:8501
          ZOO_GRPC_URL: grpc://127.0.0.1:8500
      - if: failure()
        run: docker compose --file export/compose.yaml logs
