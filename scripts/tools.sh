#!/bin/sh
# Installs the programs that the tests run, all at once, each in a folder of its own.
# Tests skip without a program that cannot be installed, unless EVERY_TOOL_REQUIRED is set, when this fails instead.
set -eu
cd "$(dirname "$0")/.."

install() {
    folder=$PWD/.managers/$1 registry=$2 release=$3
    # The Python that an environment links to may have gone since.
    [ "$registry" != PyPI ] || [ -x "$folder/bin/python" ] || rm -f "$folder/stamp"
    [ ! -f "$folder/stamp" ] || return 0
    echo "Installing $release"
    rm -rf "$folder"
    trap '[ -f "$folder/stamp" ] || { rm -rf "$folder"; echo "Could not install $release"; }' EXIT
    case $registry in
        npm) npm install --global --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "$release" ;;
        PyPI)
            .venv/bin/python -m venv --without-pip "$folder"
            .venv/bin/pip --python "$folder/bin/python" install --quiet --quiet --no-compile --only-binary :all: "$release"
            ;;
        conda-forge) sh scripts/conda.sh "$folder" "$release" ;;
        Debian)
            # Installing QEMU brings the lists of packages up to date.
            while kill -0 "$packages" 2>/dev/null && ! command -v qemu-system-x86_64 >/dev/null; do sleep 1; done
            sh scripts/kernel.sh "$folder" "$release"
            ;;
        Maven) sh scripts/maven-plugins.sh "$folder" "$release" ;;
        Go)
            # It needs the toolchain, and leaves the standard library compiled for the tests.
            while kill -0 "$toolchain" 2>/dev/null && [ ! -f .managers/go/stamp ]; do sleep 1; done
            mkdir -p "$folder/config/go/telemetry" && printf off > "$folder/config/go/telemetry/mode"
            GOENV=${GOENV:-${XDG_CONFIG_HOME:-$HOME/.config}/go/env} XDG_CONFIG_HOME=$folder/config \
                GOBIN=$folder/bin GOPATH=$folder/path GOCACHE=$PWD/.managers/go-builds GOFLAGS=-modcacherw \
                GOTOOLCHAIN=local CGO_ENABLED=0 .managers/go/bin/go install "$release"
            ;;
    esac
    echo "$folder $release" > "$folder/stamp"
}

sh scripts/setup.sh large </dev/null >&2 &
packages=$! started=$!
while read -r name registry release; do
    case $name in '#'* | '') continue ;; esac
    if [ "$name" = cargo ] && cargo --version 2>/dev/null | grep -Eq '^cargo 1\.(8[3-9]|9[0-9]|[0-9]{3})'; then continue; fi
    # An outdated stamp goes first, since one install waits for another's.
    [ "$(cat ".managers/$name/stamp" 2>/dev/null)" = "$PWD/.managers/$name $release" ] || rm -f ".managers/$name/stamp"
    install "$name" "$registry" "$release" </dev/null >&2 &
    started="$started $!"
    [ "$name" != go ] || toolchain=$!
done < tests/tools.txt

failed=
for job in $started; do
    wait "$job" || failed=yes
done
if [ -n "$failed" ]; then
    [ -z "${EVERY_TOOL_REQUIRED:-}" ] || exit 3
    echo "The tests that need what could not be installed will be skipped" >&2
fi
