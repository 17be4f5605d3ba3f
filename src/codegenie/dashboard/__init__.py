"""Read-only pages about the ledger, served on loopback."""
