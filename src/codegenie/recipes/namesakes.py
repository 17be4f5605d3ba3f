"""Imports by name an export that is named like its module, so that a rewrite leaves `kit()` and not `kit.kit()`."""

import re
from collections.abc import Collection, Iterator

from ast_grep_py import SgNode

from codegenie.recipes import imports, syntax
from codegenie.recipes.imports import ImportedName, Statement
from codegenie.recipes.policy import RewritePolicy
from codegenie.recipes.resolve import Reference, SourceFile
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import Edit


def edits(source: SourceFile, original: SourceFile, packages: Collection[str], policy: RewritePolicy) -> Iterator[Edit]:
    """What the file's authors wrote that way in `original` stays so."""
    if not source.language.default_exports:
        return
    written = {reference.root.text() for reference in original.references.values() if _repeats(original, reference)}
    for statement in source.scopes.statements:
        for name in statement.names:
            uses = [reference for reference in source.references.values() if reference.via == (statement, name)]
            export = next((use.tail[0] for use in uses if _repeats(source, use)), None)
            is_ours = name.symbol.package(source.language) in packages and name.local not in written
            if export and is_ours and all(use.tail for use in uses):
                yield from _by_name(source, (statement, name), export, uses, policy)


def _repeats(source: SourceFile, reference: Reference) -> bool:
    """Whether a reference takes from a whole module the export that has the variable's name, or the package's."""
    if not (reference.via and reference.tail) or reference.base.path:
        return False
    names = reference.root.text(), reference.base.package(source.language).rpartition("/")[2]
    return _letters(reference.tail[0]) in map(_letters, names)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _by_name(
    source: SourceFile,
    binding: tuple[Statement, ImportedName],
    export: str,
    uses: list[Reference],
    policy: RewritePolicy,
) -> Iterator[Edit]:
    """The variable becomes the export. Another member is read from that if it is there, and else imported too."""
    statement, name = binding
    module, added = name.symbol.module, dict[str, ImportedName]()
    assigned = {target for target, _ in source.scopes.assigned}
    for use in uses:
        member, node = use.tail[0], _first_member(use)
        if member == export:
            yield syntax.replacing(node, name.local)
        elif node not in assigned and not policy.exists(Symbol(module, (export, member))):
            added.setdefault(member, ImportedName(_free_name(source, name.local, member), Symbol(module, (member,))))
            yield syntax.replacing(node, added[member].local)
    own = [name._replace(symbol=Symbol(module, (export,))), *added.values()]
    names = [new for old in statement.names for new in (own if old == name else [old])]
    yield imports.rewrite(source.text, statement, names)


def _first_member(reference: Reference) -> SgNode:
    """For `a.b.c`, the node of `a.b`."""
    return next(node for node in reference.root.ancestors() if syntax.member(node))


def _free_name(source: SourceFile, owner: str, member: str) -> str:
    name = member
    while not _is_free(source, name):
        name = owner + member[0].upper() + member[1:] if name == member else f"{name}_"
    return name


def _is_free(source: SourceFile, name: str) -> bool:
    is_reserved = name in syntax.RESERVED
    return not (is_reserved or source.scopes.declares(name) or any(use.text() == name for use in source.scopes.uses))
