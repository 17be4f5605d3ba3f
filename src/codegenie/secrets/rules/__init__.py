"""What counts as a secret in a file: by its shape, by the key that it is given to, or by its place in a manifest."""

from typing import Literal, NamedTuple

TextKind = Literal["code", "prose", "script", "settings"]
"""Outside code a value needs no quotes. In a script it ends at a space, and in settings at the end of its line."""


class SecretSpan(NamedTuple):
    """Where a secret's value lies in a text."""

    rule: str
    start: int
    end: int
