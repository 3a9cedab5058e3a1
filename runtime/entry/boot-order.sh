#!/usr/bin/env bash
# The runtime's functions that every start runs are linked side by side. The system maps an executable
# in runs of 64 KB or more, so left where they are they would bring nearly all the runtime into memory.
# boot-functions.txt lists them. It affects nothing else, and need not be exact.
#
#   boot-order.sh record EXECUTABLE...   Rewrite the list from one run of each, under gdb.
#   boot-order.sh resolve ARCHIVE...     Print the listed symbols as these archives spell them.
set -euo pipefail
export LC_ALL=C

list=$(dirname "$0")/boot-functions.txt
# Rust ends a symbol with hashes that differ from one build to the next.
stem='function stem(name) { sub(/17h[0-9a-f]+E.*$|\.llvm\.[0-9]+$/, "", name); return name }'

# Prints the address and name of each function that is not compiled Erlang.
functions() {
    llvm-nm --defined-only --quiet "$@" | awk '$2 ~ /^[tTW]$/ && ($3 !~ /:/ || $3 ~ /^beamc_native:/) { print $1, $3 }'
}

functions_run_by() {
    local script
    script=$(mktemp)
    {
        echo 'set breakpoint always-inserted on'
        echo 'starti'
        functions "$1" | awk '!seen[$1]++ { print "tbreak *0x" $1 }'
        # shellcheck disable=SC2016 # $pc is gdb's.
        printf '%s\n' 'while 1' 'continue' 'printf "\nreached %016lx\n", $pc' 'end'
    } >"$script"
    # gdb reports an error when the loop outlives the program.
    { gdb --batch --readnever --command="$script" "$1" </dev/null 2>/dev/null || true; } |
        awk "$stem"' NR == FNR { if ($1 == "reached") run[$2]; next } $1 in run { print stem($2) }' - <(functions "$1")
    rm "$script"
}

case ${1:-} in
record)
    names=$(for executable in "${@:2}"; do functions_run_by "$executable"; done | sort -u)
    [[ -n $names ]] || { echo "$0: gdb saw no function run" >&2 && exit 1; }
    echo "$names" >"$list"
    ;;
resolve)
    functions "${@:2}" | awk "$stem"' NR == FNR { listed[$0]; next } stem($2) in listed { print $2 }' "$list" - | sort -u
    ;;
*) echo "usage: $0 record EXECUTABLE... | resolve ARCHIVE..." >&2 && exit 2 ;;
esac
