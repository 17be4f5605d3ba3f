"""Applies a recipe's ast-grep rules where their bound variables stand for the package."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ast_grep_py import SgNode

from codegenie.recipes import syntax
from codegenie.recipes.languages import PYTHON
from codegenie.recipes.model import VARIABLE, PatternRule
from codegenie.recipes.policy import CallChange, RewritePolicy, use_at
from codegenie.recipes.resolve import SourceFile
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import Edit

Placeholder = Callable[[str], str]
"""Gives a name that stands for a symbol until its import is written."""

_LOOSE = {
    "binary_expression", "ternary_expression", "arrow_function", "unary_expression", "await_expression", "await",
    "binary_operator", "boolean_operator", "conditional_expression", "comparison_operator", "not_operator", "lambda",
    "as_expression", "unary_operator", "assignment_expression",
}  # fmt: skip
_NO_OPERAND = {*_LOOSE, "object", "number", "integer", "function_expression"}
_SLOTS = {
    "arguments", "argument_list", "pair", "keyword_argument", "parenthesized_expression", "array", "list",
    "assignment_expression",
}  # fmt: skip


def edits(
    source: SourceFile, rules: Sequence[PatternRule], placeholder: Placeholder, policy: RewritePolicy
) -> list[Edit]:
    """The edits that the rules make. For one node the first rule wins, and inner matches are rewritten first."""
    matches: dict[tuple[int, int], tuple[PatternRule, SgNode, dict[str, list[SgNode]]]] = {}
    for rule in rules:
        for node, captures in _matches(source, rule):
            if syntax.span(node) not in matches and _is_allowed(source, rule, node, policy):
                matches[syntax.span(node)] = rule, node, captures
    made: list[Edit] = []
    for (start, end), (rule, node, captures) in sorted(matches.items(), key=lambda item: item[0][1] - item[0][0]):
        values = {name: placeholder(symbol) for name, symbol in rule.uses.items()}
        for name, nodes in captures.items():
            first, last = (syntax.span(nodes[0])[0], syntax.span(nodes[-1])[1]) if nodes else (0, 0)
            values[name] = syntax.splice(source.text, made, first, last)
        loose = {name for name, nodes in captures.items() if len(nodes) == 1 and nodes[0].kind() in _NO_OPERAND}
        text = _fitted(source, node, fill(rule.fix, values, loose))
        made = [edit for edit in made if not (start <= edit.start and edit.end <= end)] + [Edit(start, end, text)]
    return made


def _is_allowed(source: SourceFile, rule: PatternRule, node: SgNode, policy: RewritePolicy) -> bool:
    """Whether to rewrite a match. A rule that carries arguments over holds for others only if the function has gone."""
    called = source.called(node) if node.kind() in syntax.CALLS else None
    carried = set(VARIABLE.findall(rule.fix)) - rule.bind.keys() - rule.uses.keys()
    if called is None or not (carried or rule.calls):
        return True
    there = policy.exists(called) if called.static else True
    if there is False:
        return True
    callee = rule.match.partition("(")[0]
    keeps_name = rule.fix.startswith(f"{callee}(")
    change = CallChange(f"{called} {rule.fix}", rule.calls, bool(there), keeps_name)
    return policy.allows(change, use_at(source, node, node))


def fill(template: str, values: Mapping[str, str], loose: set[str]) -> str:
    """Puts values in for a template's variables. Those named in `loose` get parentheses beside an operator."""

    def value(found: re.Match[str]) -> str:
        before, after = template[: found.start()].rstrip()[-1:], template[found.end() :].lstrip()[:1]
        apart = before in "(,[:={" and after in "),]}"
        return f"({values[found[1]]})" if found[1] in loose and not apart else values[found[1]]

    return VARIABLE.sub(value, template)


def is_loose(node: SgNode) -> bool:
    return node.kind() in _LOOSE


def _fitted(source: SourceFile, node: SgNode, text: str) -> str:
    """The text for a node's place, with the key, semicolon or parentheses that it needs there."""
    above = node.parent()
    if node.kind() == "shorthand_property_identifier":
        return f"{node.text()}: {text}"
    if text[:1] in "([`" and _could_continue(source, node):
        return ";" + text
    if not above or above.kind() in _SLOTS or not (is_loose(above) or syntax.member(above) or syntax.callee(above)):
        return text
    statements = syntax.parts(syntax.parse(text, source.grammar))
    top = [inner for statement in statements for inner in syntax.parts(statement)]
    return f"({text})" if top and is_loose(top[0]) else text


def _could_continue(source: SourceFile, node: SgNode) -> bool:
    """Whether a node starts a statement after one with no semicolon, so that a bracket would join the two."""
    statement = None if source.language is PYTHON else syntax.nearest(node, {"expression_statement"})
    if not statement or syntax.span(statement)[0] != syntax.span(node)[0]:
        return False
    before = [one for one in syntax.parts(statement.parent()) if syntax.span(one) < syntax.span(statement)]
    in_a_list = (above := statement.parent()) and above.kind() in ("program", "statement_block", "switch_case")
    return bool(in_a_list and before and not before[-1].text().endswith(";"))


def _may_await(source: SourceFile, node: SgNode) -> bool:
    if function := syntax.nearest(node, syntax.FUNCTIONS):
        return any(child.kind() == "async" for child in function.children())
    return any(statement.form == "import" for statement in source.scopes.statements)


def _is_other_kind(source: SourceFile, node: SgNode | None, sort: str) -> bool:
    seen = node and syntax.sort_of(source.literal(node) or syntax.bare(node))
    return seen != sort if seen else bool((symbol := source.symbol(node)) and not symbol.static)


def _matches(source: SourceFile, rule: PatternRule) -> Iterator[tuple[SgNode, dict[str, list[SgNode]]]]:
    variables = {found[1]: found[0].startswith("$$$") for found in VARIABLE.finditer(rule.match)}
    alone, awaits = VARIABLE.fullmatch(rule.match), "await" in syntax.words(rule.fix)
    for node in source.references if alone else source.root.find_all(pattern=rule.match):
        captures = {name: [node] if alone else _captured(node, name, many) for name, many in variables.items()}
        singles = {name: nodes[0] for name, nodes in captures.items() if nodes and not variables[name]}
        if any(one.kind() in syntax.SPREADS or one.kind() == "keyword_argument" for one in singles.values()):
            continue
        if any(_is_other_kind(source, singles.get(name), sort) for name, sort in rule.kinds.items()):
            continue
        if awaits and not _may_await(source, node):
            continue
        written = {name: syntax.plain(one.text()) for name, one in singles.items() if name in rule.equals}
        if any(written.get(name) != syntax.plain(code) for name, code in rule.equals.items()):
            continue
        if all(stands_for(source, source.symbol(singles.get(name)), text) for name, text in rule.bind.items()):
            yield node, captures


def stands_for(source: SourceFile, found: Symbol | None, text: str) -> bool:
    return found is not None and found.key(source.language) == Symbol.parse(text).key(source.language)


def _captured(node: SgNode, name: str, many: bool) -> list[SgNode]:
    if many:
        return [one for one in node.get_multiple_matches(name) if one.is_named() and one.kind() != "comment"]
    one = node.get_match(name)
    return [one] if one else []
