"""Applies a recipe to a project's source files."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from codegenie.recipes import options, overrides, rules, syntax
from codegenie.recipes.model import Recipe
from codegenie.recipes.moves import Moves
from codegenie.recipes.rebinding import Rebinding
from codegenie.recipes.resolve import Project, Source
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import Edit

Probe = Callable[[Collection[Symbol]], Mapping[Symbol, bool]]
"""Looks in the new release for each symbol. One that it cannot tell about is left out."""

_HOPS = 2


def apply(recipe: Recipe, texts: Mapping[str, str], probe: Probe | None = None, bold: bool = False) -> dict[str, str]:
    """The files that change. One that would no longer parse is left as it is.

    With `bold`, it also makes the guesses that no probe can check.
    """
    packages = {symbol.package(recipe.python) for symbol in recipe.bound()}
    paths = reached(texts, packages, recipe.python)
    original = Project(texts)
    marks: dict[str, Symbol] = {}

    def mark(text: str) -> str:
        name = f"codegenie_symbol_{text.encode().hex()}"
        marks[name] = Symbol.parse(text)
        return name

    def step(project: Project, edits: Callable[[Source], Iterable[Edit]]) -> Project:
        made = {path: syntax.splice(project.texts[path], edits(project.source(path))) for path in paths}
        return project if made.items() <= project.texts.items() else Project({**project.texts, **made})

    def rebind(moves: Moves, source: Source) -> list[Edit]:
        used = {ref.root.text() for ref in original.source(source.path).references.values() if ref.via}
        return Rebinding(source, moves, packages, used).edits(marks)

    project = step(original, partial(rules.edits, rules=recipe.rules, mark=mark))
    project = step(project, partial(overrides.edits, overrides=recipe.overrides))
    for option in recipe.options:
        project = step(project, partial(options.edits, option=option, mark=mark, bold=bold))
    moves = Moves(recipe.moves, recipe.python, {}, bold)
    result = step(project, partial(rebind, moves))
    if probe and moves.unknown:
        result = step(project, partial(rebind, Moves(recipe.moves, recipe.python, probe(moves.unknown), bold)))
    changed = {path: result.texts[path] for path in paths if result.texts[path] != texts[path]}
    return {path: text for path, text in changed.items() if parses(path, texts[path], text)}


def parses(path: str, before: str, after: str) -> bool:
    """As well as it did before."""
    language = syntax.language_of(path) or ""
    return syntax.errors(syntax.parse(after, language)) <= syntax.errors(syntax.parse(before, language))


def reached(texts: Mapping[str, str], packages: Collection[str], python: bool) -> list[str]:
    """The files that may name one of the packages, or import a file that does."""
    own = {path: text for path, text in texts.items() if syntax.language_of(path) and path.endswith(".py") == python}
    names = set(packages) if python else {quote + name for name in packages for quote in "'\"`"}
    found: list[str] = []
    for _ in range(_HOPS + 1):
        added = [path for path, text in own.items() if any(name in text for name in names)]
        found += added
        names = {name for path in added for name in _names_for(path, python)}
        own = {path: own[path] for path in own.keys() - set(added)}
    return sorted(found)


def _names_for(path: str, python: bool) -> list[str]:
    folder, stem = posixpath.basename(posixpath.dirname(path)), posixpath.splitext(posixpath.basename(path))[0]
    if python:
        return [folder, "from ."] if stem == "__init__" else [stem]
    return [f"/{stem}", *[f"/{folder}", "..'", '.."'] * (stem == "index")]
