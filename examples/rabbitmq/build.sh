#!/usr/bin/env bash
# Usage: build.sh PACKAGE DIRECTORY [PLUGIN]... Makes an ordinary OTP release of RabbitMQ there, and from it
# the executable `rabbitmq`. PACKAGE is RabbitMQ's own directory, which has sbin and plugins.
set -euo pipefail
source=$(dirname "$(realpath "$0")")
plugins=$(realpath -e "${1:?give the directory of RabbitMQ}/plugins")
mkdir -p "${2:?give a directory to build in}/release"
cd "$2/release"

cp "$source/vm.args" .
cp -rT "$plugins" plugins
# systools refuses two applications that claim one name, and osiris lists ra's supervisor for its own.
sed -i 's/\bra_sup\b/osiris_sup/' plugins/osiris-*/ebin/osiris.app
ERL_LIBS=$PWD/plugins escript "$source/release.escript" rabbitmq_management "${@:3}"

beamc build rabbitmq.tar.gz -o ../rabbitmq
