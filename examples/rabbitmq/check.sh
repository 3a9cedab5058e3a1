#!/usr/bin/env bash
# Usage: check.sh PACKAGE EXECUTABLE [OPTION]... Runs check.py with only loopback, and leaves no process behind.
# PYTHON names an interpreter that has pika.
set -euo pipefail
exec unshare --map-root-user --net --pid --mount-proc --kill-child \
    sh -c 'ip link set lo up && exec "$@"' - "${PYTHON:-python3}" -B "$(dirname "$(realpath "$0")")/check.py" "$@"
