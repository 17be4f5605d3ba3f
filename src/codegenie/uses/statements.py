"""Finds the statement that holds some code. A test run is watched for statements."""

import difflib
from collections.abc import Iterator

from ast_grep_py import SgNode

from codegenie.ecosystems.results import Statement
from codegenie.recipes import syntax
from codegenie.recipes.languages import grammar_of

_WHOLE = ("_statement", "_declaration", "_definition", "elif_clause", "except_clause")
_NEVER_RUN = {"comment", "type_annotation", "interface_declaration", "type_alias_declaration"}


def statement_at(path: str, node: SgNode) -> Statement:
    """The innermost part that runs as one: a statement, or the whole body of an arrow function or a field."""
    while (above := node.parent()) and not node.kind().endswith(_WHOLE):
        if above.kind() in syntax.FUNCTIONS and above.kind() not in ("function_definition", "lambda"):
            body = above.field("body") or node
            node = next(iter(syntax.parts(body)), body) if body.kind() == "statement_block" else body
            break
        if above.kind().endswith("field_definition") and above.field("value") == node:
            break
        if above.kind() == "decorated_definition":
            break
        node = above
    if node.kind().endswith("field_definition") or node.kind() == "method_definition":  # its decorator or its name
        return statement_at(path, node.parent() or node)
    above, start = node.parent(), node.range().start
    is_at_top = above is None or above.kind() in ("program", "export_statement")
    return Statement(path, start.line + 1, None if is_at_top else start.column)


def edited(path: str, before: str, after: str) -> Iterator[tuple[int, Statement]]:
    """The number of each line of code that is new or changed, with the statement of its last change."""
    old, new = before.split("\n"), after.split("\n")
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    earlier = {
        at: set(syntax.words("\n".join(old[a:b])))
        for kind, a, b, c, d in blocks
        if kind != "equal"
        for at in range(c, d)
    }
    chosen: dict[int, tuple[bool, SgNode]] = {}
    for node in syntax.walk(syntax.parse(after, grammar_of(path) or "")):
        line = node.range().start.line
        if line in earlier and node.is_leaf() and node.is_named() and node.text():
            is_new = node.text() not in earlier[line]
            if not any(each.kind() in _NEVER_RUN for each in (node, *node.ancestors())):
                chosen[line] = (is_new, node) if is_new or line not in chosen else chosen[line]
    for line, (_, node) in sorted(chosen.items()):
        yield line + 1, statement_at(path, node)
