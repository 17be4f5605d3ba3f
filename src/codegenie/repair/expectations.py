"""Tells an edit to a test's imports and calls from one to what the test expects."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from codegenie.recipes import imports, syntax
from codegenie.recipes.languages import grammar_of

_ASSERTS = re.compile(r"(?i)(^|\.)(assert\w*|expect|should|raises|warns|approx|throws)\b|^t\.\w+$")
_IMPORTS = {"import_statement", "import_from_statement"}
_ASSIGNMENTS = {"assignment", "assignment_expression", "variable_declarator"}
_CALL = "(a call)"


def are_kept(path: str, before: str, after: str) -> bool:
    """Whether a test's text differs only in its imports, and in calls that are not on the expected side of a check."""
    old, new = (syntax.parse(text, grammar_of(path) or "") for text in (before, after))
    return list(_outline(old)) == list(_outline(new)) and _held_in_names(old) == _held_in_names(new)


def _held_in_names(root: SgNode) -> list[str]:
    """The assignments to each name that a check has on its expected side."""
    nodes = list(syntax.walk(root))
    sides = (set(_verbatim(node, _subject(node), skipping=True)) for node in nodes if _is_check(node))
    names = set[str]().union(*sides)
    given = (node for node in nodes if node.kind() in _ASSIGNMENTS and not _is_import(node))
    return [node.text() for node in given if not names.isdisjoint(syntax.words(syntax.parts(node)[0].text()))]


def _is_import(assignment: SgNode) -> bool:
    return imports.loaded(syntax.parts(assignment)[-1]) is not None


def _outline(node: SgNode) -> Iterator[str]:
    """The node's words, without its imports, and with a mark in place of each call that may change."""
    if node.kind() in _IMPORTS or node.kind() == "comment" or _only_requires(node):
        return
    if _is_check(node):
        yield from _verbatim(node, _subject(node))
    elif node.kind() == "decorator":  # it may list the expected values
        yield node.text()
    elif (function := syntax.callee(node)) and any(map(_holds_more, syntax.walk(node))):
        if any(map(_holds_more, syntax.walk(function))):
            yield from _outline(function)
        else:  # as in `it.each([...])(...)`, a call in it may list the expected values
            yield function.text() if syntax.callee(function) else _CALL
        yield from (word for argument in syntax.arguments(node) for word in _outline(argument))
    elif function:
        yield _CALL
    elif _is_word(node):
        yield node.text()
    else:
        yield from (word for child in node.children() for word in _outline(child))


def _verbatim(node: SgNode, subject: SgNode | None, skipping: bool = False) -> Iterator[str]:
    if node == subject:
        yield from () if skipping else _outline(node)
    elif _is_word(node):
        yield node.text()
    else:
        yield from (word for child in node.children() for word in _verbatim(child, subject, skipping))


def _subject(check: SgNode) -> SgNode | None:
    """The part of a check that is being tested: the first operand or argument, or what `.should` follows."""
    if check.kind() == "assert_statement":
        tested = syntax.parts(check)[0]
        return _first_if_plain(syntax.parts(tested)) if tested.kind() == "comparison_operator" else tested
    node = check
    while inner := syntax.callee(node) or (syntax.member(node) or (None,))[0]:
        if (syntax.member(node) or (None, ""))[1] == "should":
            return inner
        if syntax.callee(node) and not any(syntax.callee(each) for each in syntax.walk(inner)):
            takes_the_subject = _ASSERTS.search(inner.text()) and not re.search(r"(?i)call|await", inner.text())
            return _first_if_plain(syntax.positional(node)) if takes_the_subject else None
        node = inner
    return None


def _first_if_plain(sides: list[SgNode]) -> SgNode | None:
    """Either side may be the expected one, so the first counts as tested only if the others are plain values."""
    others = (node for side in sides[1:] for node in syntax.walk(side))
    names = [node.text() for node in others if node.kind() == "identifier"]
    return sides[0] if sides and all(re.search(r"(?i)expect|want", name) for name in names) else None


def _is_check(node: SgNode) -> bool:
    function = syntax.callee(node)
    if function is None:
        return node.kind() == "assert_statement"
    names: list[str] = []
    while True:
        if member := syntax.member(function):
            function, names = member[0], [member[1], *names]
        elif inner := syntax.callee(function):
            function = inner
        else:
            return bool(_ASSERTS.search(".".join([function.text(), *names])))


def _holds_more(node: SgNode) -> bool:
    return node.kind() in syntax.FUNCTIONS or _is_check(node)


def _is_word(node: SgNode) -> bool:
    return node.is_leaf() or node.kind() in ("string", "regex")


def _only_requires(node: SgNode) -> bool:
    values = [declarator.field("value") for declarator in syntax.parts(node)]
    return node.kind() in syntax.DECLARATIONS and all(value and imports.loaded(value) for value in values)
