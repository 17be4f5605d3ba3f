"""Compares what a recipe does to an example with what its author did."""

from collections import Counter
from collections.abc import Iterator, Mapping

from codegenie.learn.align import tokens
from codegenie.learn.arguments import flattened
from codegenie.recipes import syntax
from codegenie.recipes.apply import apply
from codegenie.recipes.example import Example
from codegenie.recipes.model import Recipe
from codegenie.recipes.resolve import ParsedProject, SourceFile


def overreach(recipe: Recipe, example: Example) -> list[str]:
    """The files in which a recipe changes a use of the package that the author left alone."""
    made = apply(recipe, example.before, whole=True)
    before, after, result = (ParsedProject({**example.before, **texts}) for texts in ({}, example.after, made))
    kept = {path: _uses(before.source(path)) & _uses(after.source(path)) for path in made}
    return [path for path in made if kept[path] - _uses(result.source(path))]


def _uses(source: SourceFile) -> Counter[object]:
    found: Counter[object] = Counter()
    callees = set(map(syntax.callee, source.scopes.calls))
    for node, reference in source.references.items():
        if node not in callees:
            found[reference.symbol.key(source.language)] += 1
    for call in source.scopes.calls:
        if (called := source.called(call)) and (above := call.parent()):
            given = [
                (tokens(node), *((name, tokens(value)) for name, value in flattened(source, node).items()))
                for node in syntax.arguments(call)
            ]
            found[called.key(source.language), above.kind(), *given] += 1
    return found


def missed(made: Mapping[str, str], example: Example) -> Iterator[str]:
    """Where the author changed a line that the recipe leaves as it was."""
    before, *results = (ParsedProject({**example.before, **texts}) for texts in ({}, example.after, made))
    for path in example.after:
        imports = [statement.node.range() for statement in before.source(path).scopes.statements]
        theirs, ours = (set(_lines(result.source(path))) for result in results)
        for at, line in enumerate(_lines(before.source(path))):
            is_import = any(place.start.line <= at <= place.end.line for place in imports)
            if line and line not in theirs and line in ours and not is_import:
                yield f"{path}:{at + 1}"


def _lines(source: SourceFile) -> list[str]:
    """A file's lines, with each imported name spelt in full, so that local names make no difference."""
    edits = [
        syntax.replacing(node, ".".join(reference.symbol.steps(source.language)) + "\n" * node.text().count("\n"))
        for node, reference in source.references.items()
        if reference.via
    ]
    return list(map(syntax.plain, syntax.splice(source.text, edits).split("\n")))
