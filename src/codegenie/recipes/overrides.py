"""Changes the methods that a project's subclasses define for a package to call."""

from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode

from codegenie.recipes import syntax
from codegenie.recipes.languages import PYTHON
from codegenie.recipes.model import OverrideChange
from codegenie.recipes.resolve import SourceFile
from codegenie.recipes.rules import stands_for
from codegenie.recipes.symbols import CALLED, Symbol
from codegenie.recipes.syntax import Edit, parts

_METHODS = ("function_definition", "method_definition")


def overridden(source: SourceFile, node: SgNode) -> Symbol | None:
    """The package's method that a node overrides, if it is a method of a class with a base from a package."""
    owner = syntax.nearest(node, {*syntax.CLASSES, *syntax.FUNCTIONS}) if node.kind() in _METHODS else None
    base = owner and owner.kind() in syntax.CLASSES and source.base(owner)
    name = node.field("name")
    return base.then(CALLED, name.text()) if base and name else None


def parameters(source: SourceFile, method: SgNode) -> list[tuple[SgNode, SgNode]] | None:
    """A method's parameters but `self`, each with its name. None if one is a pattern or takes the rest."""
    listed = parts(method.field("parameters"))
    found = [(node, syntax.parameter_name(node)) for node in (listed[1:] if source.language is PYTHON else listed)]
    return found if all(name.kind() == "identifier" for _, name in found) else None


def edits(source: SourceFile, overrides: Sequence[OverrideChange]) -> Iterator[Edit]:
    for method in syntax.walk(source.root) if overrides else ():
        symbol = overridden(source, method)
        if override := next((each for each in overrides if stands_for(source, symbol, each.of)), None):
            if override.name and (name := method.field("name")):
                yield syntax.replacing(name, override.name)
            if (own := parameters(source, method)) is not None and len(own) == override.takes:
                yield from _rearranged(source, method, own, override)


def _rearranged(
    source: SourceFile, method: SgNode, own: list[tuple[SgNode, SgNode]], change: OverrideChange
) -> Iterator[Edit]:
    """Edits that change a method's parameters. Python may pass one by name, so there it takes the package's name."""
    listed = method.field("parameters")
    assert listed
    uses = [node for node in source.scopes.uses if method in node.ancestors()]
    variables = [source.scopes.find(name, name.text()) for _, name in own]
    users = [[node for node in uses if source.scopes.find(node, node.text()) is variable] for variable in variables]
    kept = {each.was for each in change.parameters}
    others = {node.text() for node in uses} - {name.text() for _, name in own}
    if any(users[at] for at in range(len(own)) if at not in kept) or others & {p.name for p in change.parameters}:
        return
    written = [node.text() for node in parts(listed)[:1]] if source.language is PYTHON else []  # `self`
    for each in change.parameters:
        text = each.name
        if each.was is not None:
            node, name = own[each.was]
            text = node.text().replace(name.text(), each.name, 1) if source.language is PYTHON else node.text()
            yield from (syntax.replacing(use, each.name) for use in users[each.was] if source.language is PYTHON)
        joint = "=" if source.language is PYTHON and ":" not in text else " = "
        written.append(text + joint + each.default if each.default and "=" not in text else text)
    yield syntax.replacing(listed, f"({', '.join(written)})")
