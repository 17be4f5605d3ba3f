"""Runs a task on many repositories, on a local pool or on Temporal, and sums up the results."""
