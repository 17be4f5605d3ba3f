"""What the Python package managers share: pyproject.toml, markers, the index, and running Python."""
