"""Runs a command-line agent in a sandbox, on a copy of a folder, and reports what it changed."""
