"""What sandboxed work gets from this machine."""
