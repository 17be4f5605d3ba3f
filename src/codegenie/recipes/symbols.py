"""Names for what a package offers, whatever a file calls it."""

import re
from typing import NamedTuple

from codegenie.recipes.languages import Language

CALLED = "()"
"""In a path, the result of calling or constructing what comes before."""

DEFAULT = ("default",)

_NAME = r"(?:[^\W\d]|[$*])[\w$*]*"
_STEP = rf"\(\)|\{{\d\}}|{_NAME}"
FORM = rf"\A[@\w][\w@./:*~-]*#(?:{_NAME})?(?:\(\)|\{{\d\}}|\.{_NAME})*\Z"


class Symbol(NamedTuple):
    """Something that a package offers, written `module#name.member()`. `{0}` is a callback's first parameter."""

    module: str
    path: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Symbol":
        module, _, path = text.partition("#")
        return cls(module, tuple(re.findall(_STEP, path)))

    def __str__(self) -> str:
        return f"{self.module}#" + "".join(f".{s}" if _is_name(s) else s for s in self.path).removeprefix(".")

    def then(self, *steps: str) -> "Symbol":
        return Symbol(self.module, (*self.path, *steps))

    @property
    def static(self) -> bool:
        """Whether an import alone reaches the symbol, with no call."""
        return all(map(_is_name, self.path))

    def steps(self, language: Language) -> tuple[str, ...]:
        """The module and the members as one path. Python does not tell a submodule from a member."""
        return (*self.module.split("."), *self.path) if language.dotted_modules else (self.module, *self.path)

    def key(self, language: Language) -> tuple[str, ...]:
        """The steps, in a form that is the same for every way to import. A default export stands for its module."""
        if language.default_exports and self.path[:1] == ("default",):
            return (self.module, *self.path[1:])
        return self.steps(language)

    def package(self, language: Language) -> str:
        """The JavaScript package, or the top Python module."""
        if language.dotted_modules:
            return self.module.partition(".")[0]
        return "/".join(self.module.split("/")[: 2 if self.module.startswith("@") else 1])


def _is_name(step: str) -> bool:
    return step[0] not in "({"


def starts(steps: tuple[str, ...], start: tuple[str, ...]) -> bool:
    return steps[: len(start)] == start
