#!/bin/bash
# Succeeds once every model in the config answers, under no label and under each of its labels:
#   ready.sh [CONFIG] [REST_PORT]
# TensorFlow Serving opens its ports once any version of each model has loaded, and its status call ignores
# labels. Its metadata call follows them, and needs a version that is loaded and warmed up. The official
# image has no curl.
set -eo pipefail
config=${1:-/models/models.config}
port=${2:-8501}

answers() {
    local code
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    printf 'GET /v1/models/%s/metadata HTTP/1.0\r\n\r\n' "$1" >&3
    read -r -t 5 _ code _ <&3
    cat <&3 >/dev/null
    exec 3<&-
    [ "$code" = 200 ] || { echo "$1 does not answer ($code)." >&2; exit 1; }
}

# Comments and strings are matched too, so that what is inside them is passed over.
string="(\"[^\"]*\"|'[^']*')"
fields=$(grep -oE "#.*|\b(name|key) *: *$string|$string|[{}]" "$config")
depth=0 models=0 name='' labels=()
while read -r field; do
    value=${field#*[\"\']}
    case $field in
        name*) name=${value%?} ;;
        key*) [ "$depth" != 3 ] || labels+=("${value%?}") ;;
        '{') depth=$((depth + 1)) ;;
        '}')
            depth=$((depth - 1))
            if [ "$depth" = 1 ]; then  # the end of one model's entry
                answers "$name"
                for label in "${labels[@]}"; do answers "$name/labels/$label"; done
                models=$((models + 1)) labels=()
            fi
            ;;
    esac
done <<<"$fields"
[ "$models" -gt 0 ]
