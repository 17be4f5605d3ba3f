"""Many repositories, on a local pool or on Temporal, and their pull requests."""
