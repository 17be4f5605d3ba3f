"""One folder for each task class. `contract.py` says what it must have."""

TASKS = {"vuln-remediation": "vuln", "migration-chainguard-distroless": "distroless"}
"""Each task class, and its folder."""
