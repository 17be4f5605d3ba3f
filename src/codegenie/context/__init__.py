"""Puts the gathered facts to work: queries, skills and bundles."""
