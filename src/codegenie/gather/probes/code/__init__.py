"""What the code defines, imports and does."""
