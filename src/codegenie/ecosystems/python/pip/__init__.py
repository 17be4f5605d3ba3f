"""pip: requirements files, written by hand, by `pip freeze` or by pip-compile."""

from codegenie.ecosystems.python.pip.reader import read

__all__ = ["read"]
