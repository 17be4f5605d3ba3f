"""Modules that are copied into a project's environment. They must run on Python 3.6, and import nothing of ours."""
