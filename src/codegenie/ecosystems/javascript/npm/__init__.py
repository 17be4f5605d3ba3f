"""npm: package-lock.json and npm-shrinkwrap.json, versions 1 to 3."""

from codegenie.ecosystems.javascript.npm import reader
from codegenie.ecosystems.managers import each_lockfile

read = each_lockfile(reader.read)
