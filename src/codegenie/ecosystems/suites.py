"""Tells a test command that tests nothing from one that does."""

import re

_ECHO = r"""echo\b("[^"`$]*"|'[^']*'|[^;&|"'`$\n])*+"""
_DOES_NOTHING = re.compile(rf"(\s*+({_ECHO}|exit( \d+)?|true|false|:)\s*+(&&|\|\||;|$))*+\s*")

# The closing lines of node:test, mocha, jest, vitest, unittest and pytest.
_NONE_RAN = re.compile(
    r"^\W{0,3}tests 0$|^ *0 passing\b|^ *No test(s| files) found|^Ran 0 tests|^\W*no tests ran", re.MULTILINE
)
_SOME_RAN = re.compile(r"^\W{0,3}(tests|pass) +[1-9]|\b[1-9]\d{0,8} (tests? )?pass(ing|ed)\b|^Ran [1-9]", re.MULTILINE)


def does_nothing(command: str) -> bool:
    """npm's placeholder, and other commands that only print and exit."""
    return bool(_DOES_NOTHING.fullmatch(command))


def found_no_tests(output: str) -> bool:
    return bool(_NONE_RAN.search(output)) and not _SOME_RAN.search(output)
