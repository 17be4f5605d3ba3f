"""Starts the servers that a project's tests need."""
