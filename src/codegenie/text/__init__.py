"""Decodes files, and reads and edits JSON, YAML and TOML without changing the rest of their text."""
