"""The languages whose code recipes can rewrite, and how their imports and objects differ."""

from collections.abc import Mapping
from dataclasses import dataclass

from codegenie.ecosystems.supported import ecosystem_named


@dataclass(frozen=True, eq=False)
class Language:
    name: str  # as an ecosystem's record and ast-grep both spell it
    grammars: Mapping[str, str]  # ast-grep's grammar for each suffix
    dotted_modules: bool  # `a.b` is a submodule or a member of `a`, and nothing tells which
    default_exports: bool
    keyword_arguments: bool
    self_names: tuple[str, ...]  # what a method calls its own object
    class_to_method: tuple[str, ...]  # the members that lead from a class to its methods

    def owns(self, path: str) -> bool:
        return "." in path and path.rpartition(".")[2] in self.grammars


JAVASCRIPT = Language(
    name="javascript",
    grammars=dict.fromkeys(["js", "mjs", "cjs", "jsx"], "javascript")
    | dict.fromkeys(["ts", "mts", "cts"], "typescript")
    | {"tsx": "tsx"},
    dotted_modules=False,
    default_exports=True,
    keyword_arguments=False,
    self_names=("this",),
    class_to_method=("prototype",),
)
PYTHON = Language(
    name="python",
    grammars={"py": "python"},
    dotted_modules=True,
    default_exports=False,
    keyword_arguments=True,
    self_names=("self", "cls"),
    class_to_method=(),
)
UNPARSED = Language("", {}, False, False, False, (), ())
"""Stands for a language whose code is not parsed. It owns no file, so no use is found and nothing is repaired."""

LANGUAGES = {language.name: language for language in (JAVASCRIPT, PYTHON)}
_GRAMMARS = {suffix: grammar for language in LANGUAGES.values() for suffix, grammar in language.grammars.items()}


def language_for(ecosystem: str) -> Language:
    name = ecosystem_named(ecosystem).language
    return LANGUAGES[name] if name else UNPARSED


def grammar_of(path: str) -> str | None:
    """ast-grep's grammar for a source file. None if recipes cannot rewrite the file."""
    return _GRAMMARS.get(path.rpartition(".")[2]) if "." in path else None
