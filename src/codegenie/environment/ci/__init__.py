"""Reads the jobs of each CI system into one form."""
