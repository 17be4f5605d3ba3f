"""Changes a project's code when an upgrade breaks it: with live recipes, and then with a model."""
