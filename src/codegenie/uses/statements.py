"""Finds the statement that holds some code. A test run is watched for statements."""

import difflib
import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from codegenie.ecosystems.results import Statement
from codegenie.recipes import syntax
from codegenie.recipes.resolve import ParsedProject, SourceFile

_WHOLE = ("_statement", "_declaration", "_definition", "elif_clause", "except_clause")
_NEVER_RUN = {"comment", "type_annotation", "interface_declaration", "type_alias_declaration"}
_NO_EFFECT = re.compile(r"\W*$|\s*(#|//|/?\*|import\b|from \S+ import\b|\w+,\s*$)|.*= *require\([^()]*\);?\s*$")


def statement_at(path: str, node: SgNode) -> Statement:
    """The innermost part that runs as one: a statement, or the whole body of an arrow function or a field."""
    is_sure = True
    while (above := node.parent()) and not node.kind().endswith(_WHOLE):
        if above.kind() in syntax.FUNCTIONS and above.kind() not in ("function_definition", "lambda"):
            is_sure = is_sure and node == above.field("body")  # else it is a parameter's default
            node = start_of(above)
            break
        if above.kind() == "decorated_definition" or (
            above.kind().endswith("field_definition") and above.field("value") == node
        ):
            break
        is_sure, node = is_sure and not _may_be_passed_over(node, above), above
    if node.kind().endswith("field_definition") or node.kind() == "method_definition":  # its decorator or its name
        return statement_at(path, node.parent() or node)
    above, start = node.parent(), node.range().start
    if above and above.kind() == "block" and (header := above.prev()) and header.range().end.line == start.line:
        is_sure = False  # Python tells only lines, and this one starts with a `def` or an `if`
    is_at_top = above is None or above.kind() in ("program", "export_statement")
    return Statement(path, start.line + 1, None if is_at_top else start.column, is_sure)


def start_of(function: SgNode) -> SgNode:
    """What runs first when a function is called."""
    body = function.field("body") or function
    inner = syntax.parts(body) if body.kind() in ("statement_block", "block") else []
    return next((each for each in inner if [part.kind() for part in syntax.parts(each)] != ["string"]), body)


def edited(path: str, before: str, after: str) -> dict[int, Statement]:
    """The statement of each line of code that is new or changed, or that now reaches something else by an import."""
    old, new = before.split("\n"), after.split("\n")
    blocks = [each for each in difflib.SequenceMatcher(None, old, new, False).get_opcodes() if each[0] != "equal"]
    earlier = {at: set(syntax.words("\n".join(old[a:b]))) for _, a, b, c, d in blocks for at in range(c, d)}
    then, now = (ParsedProject({path: text}).source(path) for text in (before, after))
    chosen: dict[int, SgNode] = {}
    for node in syntax.walk(now.root):
        line = node.range().start.line
        is_word = line in earlier and node.is_leaf() and node.is_named() and bool(node.text())
        is_news = is_word and (line not in chosen or node.text() not in earlier[line])
        if is_news and not any(each.kind() in _NEVER_RUN for each in (node, *node.ancestors())):
            chosen[line] = node
    chosen = {node.range().start.line: node for node in _rebound(then, now)} | chosen
    found = {line + 1: statement_at(path, node) for line, node in chosen.items()}
    for kind, a, b, at, _ in blocks:  # no run can show that a line which is gone used to run
        if kind == "delete" and not all(map(_NO_EFFECT.match, old[a:b])):
            found[at + 1] = Statement(path, at + 1, None, is_sure=False)
    return dict(sorted(found.items()))


def _rebound(then: SourceFile, now: SourceFile) -> Iterator[SgNode]:
    known = {name for statement in then.scopes.statements for name in statement.names}
    for reference in now.references.values():
        is_type = any(each.kind() in _NEVER_RUN for each in reference.node.ancestors())
        if reference.via and reference.via[1] not in known and not is_type:
            yield reference.node


def _may_be_passed_over(node: SgNode, above: SgNode) -> bool:
    kind = above.kind()
    if kind == "ternary_expression":
        return node != above.field("condition")
    if kind == "conditional_expression":
        return node != syntax.parts(above)[1]
    if kind in ("binary_expression", "boolean_operator"):
        return node == above.field("right") and above.children()[1].text() in ("&&", "||", "??", "and", "or")
    if kind == "augmented_assignment_expression":
        return node == above.field("right") and above.children()[1].text() in ("&&=", "||=", "??=")
    if kind in ("call_expression", "subscript_expression"):
        return node != syntax.parts(above)[0] and "?." in above.text().removesuffix(node.text())
    if kind in ("assert_statement", "comparison_operator"):
        return node not in syntax.parts(above)[: 1 if kind == "assert_statement" else 2]
    if kind.endswith(("_comprehension", "generator_expression")):
        return node != syntax.parts(above)[1]  # only its first `for` is sure to run
    if kind == "for_statement":
        return node == above.field("increment")
    return kind in ("lambda", "switch_case", "case_clause") or kind.endswith("assignment_pattern")
