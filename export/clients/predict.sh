#!/bin/sh
# One image through the REST API, with curl:  predict.sh MODEL IMAGE [URL]
set -eu
model=${1:?usage: predict.sh MODEL IMAGE [URL]}
image=${2:?usage: predict.sh MODEL IMAGE [URL]}
[ -f "$image" ] || { echo "Error: $image is not a file." >&2; exit 1; }

{
    printf '{"instances": [{"b64": "'
    base64 <"$image" | tr -d '\n'
    printf '"}]}'
} | curl --silent --show-error --fail-with-body --header 'Content-Type: application/json' --data-binary @- \
    --url "${3:-http://127.0.0.1:8501}/v1/models/$model:predict"
echo
