"""Proves a change: the gates that it must pass, and the search for the largest set of changes that does."""
