"""Examples, recipe induction, the gate and the daemon. Internal."""
