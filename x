#!/usr/bin/env bash
# The one entry point of a checkout: installs the toolchain, builds what is out of date, and runs a task.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: ./x TASK

  demo               Build the release in examples/ into one executable, and run it.
  test               Run the lints and every test.
  test NAME          Run the tests of executables whose names contain NAME (--help for options).
  lint               Run rustfmt, clippy, shellcheck and Dialyzer.
  bench [NAME]...    Measure executables against the stock VM (--help for options).
  conformance DIR    Compare beamc with the stock VM on Common Test suites (--help for options).
  build [PART]...    Build beamc, x86_64-linux or aarch64-linux (a target's runtime).
                     The default is beamc and x86_64-linux.
  exec COMMAND...    Run a command here, with beamc and the toolchain on PATH.

Environment:
  BEAMC_PROFILE      The cargo profile: release (default), or quick for working on beamc.
  BEAMC_TOOLCHAIN    Where the toolchain lives (default: ~/.cache/beamc-toolchain/env).
  BEAMC_NO_BUILD     If set, use beamc and the runtimes as they were last built.
EOF
}

root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
toolchain=$(realpath -m "${BEAMC_TOOLCHAIN:-${XDG_CACHE_HOME:-$HOME/.cache}/beamc-toolchain/env}")
profile=${BEAMC_PROFILE:-release}
target_dir=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
out=$target_dir/$profile

fail() {
    echo "x: $*" >&2
    exit 1
}

# Makes the toolchain match environment.yml, of which it keeps a copy.
provision() (
    local wanted=$root/environment.yml installed=$toolchain/beamc-environment.yml installer
    cmp -s "$wanted" "$installed" && return
    [[ $(uname -sm) == "Linux x86_64" ]] || fail "the toolchain runs on x86-64 Linux only"
    mkdir -p "$(dirname "$toolchain")"
    exec 9>"$toolchain.lock"
    flock 9
    cmp -s "$wanted" "$installed" && return

    installer=$(type -P micromamba || type -P mamba || type -P conda) ||
        fail "micromamba, mamba or conda must be on PATH to install the toolchain; see" \
            "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    echo "x: installing the toolchain in $toolchain (about 4 GB)" >&2
    local action=(env create)
    if [[ -d $toolchain/conda-meta ]]; then
        action=(env update)
        [[ $installer != */micromamba ]] || action=(install)
    fi
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
        "$installer" "${action[@]}" --quiet --prefix "$toolchain" --file "$wanted" >&2
    cp "$wanted" "$installed"
)

activate() {
    export PATH=$out:$toolchain/bin:$PATH OTP=$toolchain/lib/erlang CARGO_TARGET_DIR=$target_dir
    export LLVM_SYS_221_PREFIX=$toolchain AR=llvm-ar PCRE2_SYS_STATIC=1
    export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=x86_64-conda-linux-gnu-cc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-conda-linux-gnu-cc
    export CC_x86_64_unknown_linux_gnu=x86_64-conda-linux-gnu-cc
    export CXX_x86_64_unknown_linux_gnu=x86_64-conda-linux-gnu-c++
    export CC_aarch64_unknown_linux_gnu=aarch64-conda-linux-gnu-cc
}

in_root() (cd "$root" && "$@")

# pack CPU ARCHIVE: puts the runtime and the C library where beamc looks for them. A new version
# goes into a directory of its own and a symbolic link is then moved, so running builds are not disturbed.
pack() (
    local cpu=$1 archive=$2 version
    local name=$cpu-linux cc=$cpu-conda-linux-gnu-cc
    mkdir -p "$out/runtime"
    cd "$out/runtime"
    exec 9>".$name.lock"
    flock 9
    version=.$name-$(stat -c '%i %s %y' "$archive" "$root/x" "$root/environment.yml" | cksum | cut -d' ' -f1)
    [[ $(readlink "$name") != "$version" ]] || return 0

    rm -rf "$version"
    mkdir "$version"
    # Without the debug information and bitcode of Rust's and C's libraries, links take half the time.
    slim() { llvm-objcopy --strip-debug -R .llvmbc -R .llvmcmd "$1" "$version/$2"; }
    slim "$archive" runtime.a
    for file in crt1.o crti.o crtbegin.o crtend.o crtn.o libc.a libm.a libgcc.a libgcc_eh.a; do
        if [[ $name/$file -nt $root/x && $name/$file -nt $root/environment.yml ]]; then
            ln "$name/$file" "$version/$file"
        elif [[ $cpu/$file == x86_64/libm.a ]]; then
            # There libm.a is a linker script that names the archive.
            slim "$(dirname "$("$cc" -print-file-name=libm.a)")"/libm-[0-9]*.a libm.a
        else
            slim "$("$cc" -print-file-name="$file")" "$file"
        fi
    done
    "$root/runtime/entry/boot-order.sh" resolve "$version"/{runtime,libc}.a >"$version/boot-order.txt"
    [[ ! -d $name ]] || touch "$name"
    ln -sfn "$version" "$version.link"
    mv -T "$version.link" "$name"
    # A version that was replaced a while ago has no build left that reads it.
    find . -maxdepth 1 -type d -name ".$name-*" -mmin +10 -exec rm -r {} +
)

build() {
    local part packages=() cargo=(in_root cargo build --profile "$profile")
    [[ -t 2 ]] || cargo+=(--quiet)
    (($#)) || set -- beamc x86_64-linux
    for part; do
        case $part in
        beamc) packages+=(beamc) ;;
        x86_64-linux) packages+=(beamc-runtime) ;;
        aarch64-linux)
            "${cargo[@]}" --package beamc-runtime --target aarch64-unknown-linux-gnu
            pack aarch64 "$target_dir/aarch64-unknown-linux-gnu/$profile/libbeamc_runtime.a"
            ;;
        *) fail "cannot build '$part'; the parts are beamc, x86_64-linux and aarch64-linux" ;;
        esac
    done
    # One at a time, so that the compiler's dependencies never turn on features in the runtime's.
    for part in "${packages[@]}"; do
        "${cargo[@]}" --package "$part"
        [[ $part != beamc-runtime ]] || pack x86_64 "$out/libbeamc_runtime.a"
    done
}

refresh() {
    [[ -n ${BEAMC_NO_BUILD:-} ]] || build "$@"
}

# tool PACKAGE PROGRAM ARGUMENT...: runs one of the workspace's own tools, in the caller's directory.
tool() {
    local package=$1 program=$2
    shift 2
    refresh
    in_root cargo build --quiet --package "$package"
    exec "$target_dir/debug/$program" "$@"
}

dialyze() {
    local plt=$target_dir/otp.plt sources
    mapfile -t sources < <(find cli runtime examples tests/conformance -name '*.erl' -not -name '*_SUITE.erl')
    [[ $plt -nt environment.yml ]] ||
        dialyzer --quiet -Wno_unknown --build_plt --output_plt "$plt" --apps erts kernel stdlib
    dialyzer --quiet --no_check_plt --plt "$plt" -Wno_unknown --src "${sources[@]}"
}

lint() {
    cargo fmt --all --check
    shellcheck x .ci/run bench/chart bench/http/compare runtime/entry/*.sh examples/*/*.sh
    cargo clippy --quiet --workspace --all-targets -- -D warnings
    dialyze
}

task=${1:-}
case $task in
demo | test | lint | bench | conformance | build | exec) shift ;;
help | -h | --help) usage && exit ;;
*) usage >&2 && exit 2 ;;
esac
provision
activate

case $task in
build) build "$@" ;;
lint) in_root lint ;;
bench) tool beamc-bench beamc-bench "$@" ;;
conformance) tool beamc-tests beamc-conformance "$@" ;;
exec)
    (($#)) || fail "exec needs a command"
    refresh
    exec "$@"
    ;;
demo)
    refresh
    "$root/examples/warehouse/build.sh" "$target_dir/demo"
    exec "$target_dir/demo/warehouse"
    ;;
test)
    cd "$root"
    if (($#)); then
        refresh
        [[ $* != *aarch64* ]] || refresh aarch64-linux
        exec cargo test --quiet --package beamc-tests --test executables -- --format pretty "$@"
    fi
    # The lints take up the cores that the ends of the optimised builds leave idle.
    lint &
    failed=
    refresh beamc x86_64-linux aarch64-linux
    wait $! || failed=lints
    cargo test --quiet --workspace --no-fail-fast || failed=${failed:+$failed and }tests
    [[ -z $failed ]] || fail "$failed failed"
    ;;
esac
