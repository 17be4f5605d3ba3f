"""A package.json with no lockfile, taken as a fresh `npm install` would have it."""
