#!/usr/bin/env bash
# The first step of action.yml: checks and unpacks a tarball of beamc, and puts it on PATH.
set -euo pipefail

fail() {
    echo "beamc: $*" >&2
    exit 1
}

[[ $(uname -sm) == "Linux x86_64" ]] || fail "the runner must be x86-64 Linux; it builds for every target"
home=$(mktemp -d "$RUNNER_TEMP/beamc.XXXXXX")

if [[ -z $ARCHIVE ]]; then
    [[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+[0-9A-Za-z.+-]*$ ]] ||
        fail "'$VERSION' is not the tag of a release, such as v0.1.0; set the input 'version'"
    ARCHIVE=$home/beamc-${VERSION#v}-x86_64-linux.tar.gz
    for file in "${ARCHIVE##*/}" SHA256SUMS; do
        curl --fail --silent --show-error --location --retry 3 --output "$home/$file" \
            "$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$VERSION/$file"
    done
fi

sum=$(cd "$(dirname -- "$ARCHIVE")" && sha256sum -- "${ARCHIVE##*/}")
grep --quiet --line-regexp --fixed-strings -- "$sum" "$(dirname -- "$ARCHIVE")/SHA256SUMS" ||
    fail "$ARCHIVE does not match its line in SHA256SUMS"
tar -xz --strip-components=1 -C "$home" <"$ARCHIVE"

echo "$home/bin" >>"$GITHUB_PATH"
{
    echo "cache-directory=${BEAMC_CACHE_DIR:-$RUNNER_TEMP/beamc-cache}"
    echo "cache-key=beamc-$(sha256sum <<<"$sum $BUILD" | cut -c1-16)"
} >>"$GITHUB_OUTPUT"
