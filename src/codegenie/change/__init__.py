"""Proving a change in a scratch copy, and handing it over."""
