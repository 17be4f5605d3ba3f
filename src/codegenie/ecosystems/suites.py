"""Tells a test command that tests nothing from one that does."""

import re

_ECHO = r"""echo\b("[^"`$]*"|'[^']*'|[^;&|"'`$\n])*+"""
_DOES_NOTHING = re.compile(rf"(\s*+({_ECHO}|exit( \d+)?|true|false|:)\s*+(&&|\|\||;|$))*+\s*")


def does_nothing(command: str) -> bool:
    """npm's placeholder, and other commands that only print and exit."""
    return bool(_DOES_NOTHING.fullmatch(command))
