"""One reader and resolver for each package manager."""
