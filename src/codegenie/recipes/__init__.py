"""Recipes: rewrite rules as data, bound to a package's imports. Their format, and applying them."""
