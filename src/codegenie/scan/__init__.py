"""Matches locked packages against advisories, and reports the findings."""
