"""yarn: yarn.lock of yarn 1 (classic) and of yarn 2 and later (berry)."""

from codegenie.ecosystems.javascript.yarn.reader import load
from codegenie.ecosystems.managers import each_lockfile

read = each_lockfile(lambda files, path: load(files, path).inventory())
