"""The vuln-remediation task: removes vulnerable dependencies."""
