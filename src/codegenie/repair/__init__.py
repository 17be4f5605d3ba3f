"""Repairs the code that an upgrade breaks: the contract for a repairer, the one guard, and each repairer."""
