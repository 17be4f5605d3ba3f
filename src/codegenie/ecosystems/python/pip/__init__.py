"""pip: requirements files, written by hand, by `pip freeze` or by pip-compile."""
