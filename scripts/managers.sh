#!/bin/sh
# Installs the package managers that the tests drive, each in a folder of its own.
set -eu
cd "$(dirname "$0")/.."

grep -v '^#' tests/managers.txt | while read -r name registry release; do
    folder=$PWD/.managers/$name
    # The Python that an environment links to may have gone since.
    [ "$registry" != PyPI ] || [ -x "$folder/bin/python" ] || rm -f "$folder/stamp"
    [ "$(cat "$folder/stamp" 2>/dev/null)" != "$folder $release" ] || continue
    echo "Installing $release" >&2
    rm -rf "$folder"
    if [ "$registry" = npm ]; then
        npm install --global --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "$release"
    else
        .venv/bin/python -m venv --without-pip "$folder"
        .venv/bin/pip --python "$folder/bin/python" install --quiet --quiet --only-binary :all: "$release"
    fi </dev/null >&2
    echo "$folder $release" > "$folder/stamp"
done
