"""What an import leads to, in either language."""

from typing import Literal, NamedTuple

Goal = Literal["file", "package", "builtin", "unresolved"]


class Resolved(NamedTuple):
    to: Goal
    target: str | None = None
    package: str | None = None
    workspace: str | None = None
    built_from: str | None = None
    undeclared: bool = False


BUILTIN, UNRESOLVED = Resolved("builtin"), Resolved("unresolved")
