"""One folder for each task class."""

TASKS = {"vuln-remediation": "vuln"}
"""Each task class, and its folder."""
