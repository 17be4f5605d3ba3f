#!/bin/sh
# Usage: conda.sh FOLDER RELEASE. Installs a package from conda-forge in a folder of its own.
# It uses micromamba, which follows the user's mirrors, or else py-rattler.
set -eu
cd "$(dirname "$0")/.."
folder=$1 release=$2

if command -v micromamba >/dev/null; then
    exec micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$release"
fi

.venv/bin/python - "$folder" "$release" <<'PYTHON'
import asyncio, os, sys
import rattler

async def install(folder, release):
    records = await rattler.solve(["conda-forge"], [release], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)

asyncio.run(install(*sys.argv[1:]))
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
PYTHON
