"""pnpm: pnpm-lock.yaml, versions 5, 6 and 9."""

from codegenie.ecosystems.javascript.pnpm.reader import load
from codegenie.ecosystems.managers import each_lockfile

read = each_lockfile(lambda files, path: load(files, path).inventory())
