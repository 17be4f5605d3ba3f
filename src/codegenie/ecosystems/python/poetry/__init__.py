"""Poetry: poetry.lock, versions 1 and 2."""

from codegenie.ecosystems.managers import each_lockfile
from codegenie.ecosystems.python.poetry.reader import load

read = each_lockfile(lambda files, path: load(files, path).inventory())
