"""Pipenv: Pipfile.lock, version 6."""
