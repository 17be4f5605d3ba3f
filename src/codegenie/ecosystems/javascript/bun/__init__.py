"""bun: bun.lock, versions 0 to 3."""
