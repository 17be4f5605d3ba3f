"""What the repository is made of, and how it is built, tested and deployed."""
