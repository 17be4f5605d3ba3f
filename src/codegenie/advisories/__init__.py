"""OSV advisories: reading them, keeping them in an index, and matching versions against them."""
