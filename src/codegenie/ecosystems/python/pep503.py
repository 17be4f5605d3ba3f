"""The one spelling of a Python package's name. It stands apart from pep440, which is slow to import."""

import re


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
