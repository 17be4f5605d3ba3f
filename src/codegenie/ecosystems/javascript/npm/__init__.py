"""npm: package-lock.json and npm-shrinkwrap.json, versions 1 to 3."""
