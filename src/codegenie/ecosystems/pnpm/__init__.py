"""pnpm: pnpm-lock.yaml, versions 5, 6 and 9."""

from codegenie.ecosystems.managers import each_lockfile
from codegenie.ecosystems.pnpm.reader import load

read = each_lockfile(lambda files, path: load(files, path).inventory())
