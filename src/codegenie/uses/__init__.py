"""Finds the uses of a changed package in code, and holds them against its old and new release."""
