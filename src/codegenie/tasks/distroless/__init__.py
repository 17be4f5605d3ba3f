"""Moves a Node or Python service to a minimal image that runs as a user other than root."""
