"""Finds secrets in files, and removes them from text that leaves the program."""
