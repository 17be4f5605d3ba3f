"""One reader and editor for each package manager."""
