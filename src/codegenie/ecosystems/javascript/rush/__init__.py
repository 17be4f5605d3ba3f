"""Rush, which keeps one lockfile for all the projects that rush.json lists."""
