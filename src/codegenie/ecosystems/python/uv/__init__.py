"""uv: uv.lock, version 1."""
