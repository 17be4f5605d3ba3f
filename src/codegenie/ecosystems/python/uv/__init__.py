"""uv: uv.lock, version 1."""

from codegenie.ecosystems.managers import each_lockfile
from codegenie.ecosystems.python.uv.reader import load

read = each_lockfile(lambda files, path: load(files, path).inventory())
