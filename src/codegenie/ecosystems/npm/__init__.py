"""npm: package-lock.json and npm-shrinkwrap.json, versions 1 to 3."""

from codegenie.ecosystems.managers import each_lockfile
from codegenie.ecosystems.npm import reader

read = each_lockfile(reader.read)
