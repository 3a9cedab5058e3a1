#!/usr/bin/env bash
# Builds the library, lays the application out in DIRECTORY/lib, and makes DIRECTORY/wordcount.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
directory=${1:?usage: build.sh DIRECTORY}
application=$directory/lib/wordcount

cargo build --quiet --locked --manifest-path "$here/native/Cargo.toml" --target-dir "$directory/cargo"
mkdir -p "$application"/{ebin,priv}
cp "$directory/cargo/debug/libwordcount.so" "$application/priv/wordcount.so"
cp "$here/src/wordcount.app" "$application/ebin"
erlc -o "$application/ebin" "$here/src/wordcount.erl"
beamc build "$application" -o "$directory/wordcount"
