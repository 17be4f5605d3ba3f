"""Facts about a repository: deterministic, cached, with no model and no secrets."""
