"""Poetry: poetry.lock, versions 1 and 2."""
