"""Applies a recipe to a project's source files."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from codegenie.recipes import namesakes, options, overrides, rules, syntax
from codegenie.recipes.languages import PYTHON, Language, grammar_of
from codegenie.recipes.model import Recipe
from codegenie.recipes.moves import Moves
from codegenie.recipes.policy import RewritePolicy
from codegenie.recipes.rebinding import Rebinding
from codegenie.recipes.resolve import ParsedProject, SourceFile
from codegenie.recipes.spellings import Spellings
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import Edit

Probe = Callable[[Collection[Symbol]], Mapping[Symbol, bool]]
"""Says whether the new release has each symbol, and leaves out any that it cannot tell about."""

_HOPS = 2
_MOST_PROBES = 5

# The parser takes no surrogate, so while a file is edited each stray byte is a private-use character.
_HIDDEN = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_RESTORED = {private: surrogate for surrogate, private in _HIDDEN.items()}


def apply(
    recipe: Recipe, texts: Mapping[str, str], probe: Probe | None = None, bold: bool = False, whole: bool = False
) -> dict[str, str]:
    """Returns the new text of each file that the recipe changes. A file that would no longer parse is left alone.

    With `bold`, it also makes the guesses that no probe can check. With `whole`, it rewrites every use that the recipe
    does not rule out, which shows what it can do to its own example.
    """
    packages = {symbol.package(recipe.language) for symbol in recipe.bound()}
    paths = files_using(texts, packages, recipe.language)
    hidden = {path: texts[path].translate(_HIDDEN) for path in paths if syntax.STRAY_BYTE.search(texts[path])}
    paths = [path for path in paths if path not in hidden or hidden[path].translate(_RESTORED) == texts[path]]
    rewrite = partial(_rewrite, recipe, ParsedProject({**texts, **hidden}), paths, packages)
    seen: dict[Symbol, bool] = {}
    asked: set[Symbol] = set()
    policy = RewritePolicy(seen, bold)
    result = rewrite(policy)
    for _ in range(_MOST_PROBES):  # an answer can lead to other edits, and so to further questions
        if not probe or policy.unknown <= asked:
            break
        seen |= probe(policy.unknown - asked)
        asked |= policy.unknown
        policy = RewritePolicy(seen, bold)
        result = rewrite(policy)
    if accepted := policy.doubted() if whole else policy.acceptable():
        result = rewrite(RewritePolicy(seen, bold, accepted))
    made = {path: result[path].translate(_RESTORED) if path in hidden else result[path] for path in paths}
    return {path: text for path, text in made.items() if text != texts[path] and parses(path, texts[path], text)}


def _rewrite(
    recipe: Recipe, original: ParsedProject, paths: list[str], packages: set[str], policy: RewritePolicy
) -> Mapping[str, str]:
    placeholders: dict[str, Symbol] = {}
    spellings = Spellings(recipe, map(original.source, paths), policy)
    recipe = spellings.recipe
    moves = Moves(recipe.moves, recipe.language, policy)

    def placeholder(text: str) -> str:
        name = f"codegenie_symbol_{text.encode().hex()}"
        placeholders[name] = Symbol.parse(text)
        return name

    def step(project: ParsedProject, edits: Callable[[SourceFile], Iterable[Edit]]) -> ParsedProject:
        made = {path: syntax.splice(project.texts[path], edits(project.source(path))) for path in paths}
        return project if made.items() <= project.texts.items() else ParsedProject({**project.texts, **made})

    def rebind(source: SourceFile) -> list[Edit]:
        used = {ref.root.text() for ref in original.source(source.path).references.values() if ref.via}
        return Rebinding(source, moves, packages, used).edits(placeholders)

    def import_namesakes(source: SourceFile) -> Iterable[Edit]:
        return namesakes.edits(source, original.source(source.path), packages, policy)

    project = step(original, spellings.edits)
    project = step(project, partial(rules.edits, rules=recipe.rules, placeholder=placeholder, policy=policy))
    project = step(project, partial(overrides.edits, overrides=recipe.overrides))
    for option in recipe.options:
        project = step(project, partial(options.edits, option=option, placeholder=placeholder, policy=policy))
    return step(step(project, rebind), import_namesakes).texts


def parses(path: str, before: str, after: str) -> bool:
    """Whether a file's new text has no more syntax errors than its old one."""
    grammar = grammar_of(path) or ""
    return syntax.errors(syntax.parse(after, grammar)) <= syntax.errors(syntax.parse(before, grammar))


def files_using(texts: Mapping[str, str], packages: Collection[str], language: Language) -> list[str]:
    """The files that may name one of the packages, or import a file that does."""
    own = {path: text for path, text in texts.items() if language.owns(path)}
    names = set(packages) if language is PYTHON else {quote + name for name in packages for quote in "'\"`"}
    found: list[str] = []
    for _ in range(_HOPS + 1):
        added = [path for path, text in own.items() if any(name in text for name in names)]
        found += added
        names = {name for path in added for name in _names_for(path, language)}
        own = {path: own[path] for path in own.keys() - set(added)}
    return sorted(found)


def _names_for(path: str, language: Language) -> list[str]:
    """Text that any import of this file would hold."""
    folder, stem = posixpath.basename(posixpath.dirname(path)), posixpath.splitext(posixpath.basename(path))[0]
    if language is PYTHON:
        return [folder, "from ."] if stem == "__init__" else [stem]
    return [f"/{stem}", f"/{folder}", "..'", '.."'] if stem == "index" else [f"/{stem}"]
