"""What the JavaScript package managers share: package.json, the registry, and running Node."""
