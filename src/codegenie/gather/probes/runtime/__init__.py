"""What the software needs and does when it runs."""
