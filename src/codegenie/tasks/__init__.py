"""One folder for each task class."""
