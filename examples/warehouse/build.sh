#!/usr/bin/env bash
# Usage: build.sh DIRECTORY. Makes an ordinary OTP release there, and from it the executable `warehouse`.
set -euo pipefail
source=$(dirname "$(realpath "$0")")
mkdir -p "${1:?give a directory to build in}/release/warehouse/ebin"
cd "$1/release"

erlc -Werror -o warehouse/ebin "$source"/src/*.erl
cp "$source/src/warehouse.app.src" warehouse/ebin/warehouse.app
cp "$source/config/sys.config" .
escript "$source/release.escript"

beamc build warehouse.tar.gz -o ../warehouse
