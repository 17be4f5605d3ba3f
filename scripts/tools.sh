#!/bin/sh
# Installs the programs that the tests run, all at once, each in a folder of its own.
set -eu
cd "$(dirname "$0")/.."

install() {
    folder=$PWD/.managers/$1 registry=$2 release=$3
    [ "$(cat "$folder/stamp" 2>/dev/null)" != "$folder $release" ] || return 0
    if [ "$registry" = conda-forge ] && ! command -v micromamba >/dev/null; then
        echo "Not installing $release, which takes micromamba"
        return 0
    fi
    echo "Installing $release"
    rm -rf "$folder"
    case $registry in
        npm) npm install --global --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "$release" ;;
        PyPI)
            .venv/bin/python -m venv --without-pip "$folder"
            .venv/bin/pip --python "$folder/bin/python" install --quiet --quiet --no-compile --only-binary :all: "$release"
            ;;
        conda-forge) micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$release" ;;
    esac
    echo "$folder $release" > "$folder/stamp"
}

sh scripts/setup.sh browser </dev/null >&2 &
started=$!
while read -r name registry release; do
    case $name in '#'* | '') continue ;; esac
    install "$name" "$registry" "$release" </dev/null >&2 &
    started="$started $!"
done < tests/tools.txt

code=0
for job in $started; do
    wait "$job" || code=1
done
exit $code
