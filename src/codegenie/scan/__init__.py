"""Packages times advisories gives findings."""
