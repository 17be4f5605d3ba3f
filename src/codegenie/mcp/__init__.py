"""The Model Context Protocol front end."""
