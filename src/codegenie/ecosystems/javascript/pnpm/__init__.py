"""pnpm: pnpm-lock.yaml, versions 5, 6 and 9."""
