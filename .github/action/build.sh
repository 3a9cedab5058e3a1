#!/usr/bin/env bash
# The last step of action.yml: runs beamc, and turns its messages into annotations and outputs.
set -euo pipefail

mapfile -t paths < <(grep . <<<"$INPUTS")
mapfile -t arguments < <(grep . <<<"$OPTIONS")
[[ -z $OUTPUT ]] || arguments+=("--output=$OUTPUT")
messages=$(mktemp "$RUNNER_TEMP/beamc-messages.XXXXXX")

beamc build --message-format json --sbom "--target=${TARGETS//[[:space:]]/}" "${arguments[@]}" -- "${paths[@]}" |
    tee "$messages" | jq --raw-output --unbuffered '
        def escaped: gsub("%"; "%25") | gsub("\r"; "%0D") | gsub("\n"; "%0A");
        if .type == "built" then "Built \(.executable | escaped) (\(.bytes) bytes)"
        elif .type == "progress" then select(.done == 0) | "Compiling \(.total) modules for \(.target)"
        elif .message then "::\(.type | sub("note"; "notice"))::\(.message | escaped)"
        else empty end'

for field in executable sbom; do
    echo "${field}s<<END"
    jq --raw-output --arg field "$field" \
        'select(.type == "built")[$field] | if startswith("/") then . else "\(env.PWD)/\(.)" end' "$messages"
    echo END
done >>"$GITHUB_OUTPUT"
