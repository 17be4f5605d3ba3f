"""Secrets, patterns in code, and what the tests cover."""
