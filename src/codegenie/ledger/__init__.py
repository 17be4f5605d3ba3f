"""What happened and what it cost, in one SQLite file, and the store of what is too exact or large for it."""
