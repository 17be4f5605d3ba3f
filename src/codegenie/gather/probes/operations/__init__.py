"""Who owns the services, how they connect, and what they promise."""
