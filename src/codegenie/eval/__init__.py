"""Benches, the runner, statistics and verdicts."""
