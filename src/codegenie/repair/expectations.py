"""Tells an edit to a test's imports and calls from one to what the test expects."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from codegenie.recipes import imports, syntax
from codegenie.recipes.languages import grammar_of

_ASSERTS = re.compile(r"(?i)(^|\.)(assert\w*|expect|should|raises|warns|approx|throws)\b|^t\.\w+$")
_IMPORTS = {"import_statement", "import_from_statement"}
_CALL = "(a call)"


def are_kept(path: str, before: str, after: str) -> bool:
    """Whether a test's text differs only in its imports, and in calls that are not on the expected side of a check."""
    old, new = (list(_outline(syntax.parse(text, grammar_of(path) or ""))) for text in (before, after))
    return old == new


def _outline(node: SgNode) -> Iterator[str]:
    """The node's words, without its imports, and with a mark in place of each call that may change."""
    if node.kind() in _IMPORTS or node.kind() == "comment" or _only_requires(node):
        return
    if _is_check(node):
        subject = _subject(node)
        yield from _verbatim(node, subject)
    elif (function := syntax.callee(node)) and any(map(_holds_more, syntax.walk(node))):
        yield from _outline(function) if any(map(_holds_more, syntax.walk(function))) else [_CALL]
        yield from (word for argument in syntax.arguments(node) for word in _outline(argument))
    elif function:
        yield _CALL
    elif _is_word(node):
        yield node.text()
    else:
        yield from (word for child in node.children() for word in _outline(child))


def _verbatim(node: SgNode, subject: SgNode | None) -> Iterator[str]:
    if node == subject:
        yield from _outline(node)
    elif _is_word(node):
        yield node.text()
    else:
        yield from (word for child in node.children() for word in _verbatim(child, subject))


def _subject(check: SgNode) -> SgNode | None:
    """The part of a check that is being tested: the first operand or argument, or what `.should` follows."""
    if check.kind() == "assert_statement":
        tested = syntax.parts(check)[0]
        return syntax.parts(tested)[0] if tested.kind() == "comparison_operator" else tested
    node = check
    while inner := syntax.callee(node) or (syntax.member(node) or (None,))[0]:
        if (syntax.member(node) or (None, ""))[1] == "should":
            return inner
        if syntax.callee(node) and not any(syntax.callee(each) for each in syntax.walk(inner)):
            return next(iter(syntax.arguments(node)), None) if _ASSERTS.search(inner.text()) else None
        node = inner
    return None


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
