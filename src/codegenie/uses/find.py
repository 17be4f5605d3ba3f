"""Lists the places where code uses a package."""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from ast_grep_py import SgNode

from codegenie.ecosystems.results import Statement
from codegenie.recipes import imports, syntax
from codegenie.recipes.apply import files_using
from codegenie.recipes.languages import PYTHON, Language
from codegenie.recipes.policy import call_of
from codegenie.recipes.resolve import ParsedProject, Reference, SourceFile
from codegenie.recipes.symbols import CALLED, Symbol
from codegenie.uses.api import Form
from codegenie.uses.statements import start_of, statement_at

Kind = Literal[
    "import",  # of a name that the file goes on to use
    "load",  # an import with no further use
    "call",
    "value",
    "override",  # a subclass's method, which the package may call
    "type",
    "opaque",  # what the code does with the package cannot be followed
]

_CHOICES = {"try_statement", "if_statement", "ternary_expression", "conditional_expression"}
_ASKS_FOR_A_RELEASE = re.compile(r"__version__|VERSION\b|version_info|\bversion\(|(Attribute|Import)Error")
_ASKS_BY_NAME = re.compile(r"""(?:has|get)attr\([^()]*['"](\w+)['"]|['"](\w+)['"] in [\w$]+\s*[)&|?]""")
_INTEROP = re.compile(r"(?i)(import(Default|Star)|interop\w*|__toESM|getDefault\w*)$")  # compilers' helpers
_TESTS_A_VALUE = re.compile(r"typeof\b|!|.*(\|\||&&|\?\?)", re.DOTALL)


class Arguments(NamedTuple):
    positional: int
    keywords: tuple[str, ...]  # in JavaScript, the keys of the objects that are passed
    is_open: bool  # a spread may add to them
    constructs: bool
    ends_in_function: bool = False


class Use(NamedTuple):
    path: str
    lines: range
    symbol: Symbol
    kind: Kind
    statement: Statement  # its file is named like `path`
    form: Form = ""
    arguments: Arguments | None = None
    guarded: bool = False  # the code asks first whether the release has it
    by_repair: bool = False  # the committed code has no use of this symbol

    @property
    def name(self) -> str:
        """What a person would call it."""
        *_, last = [self.symbol.module, *(step for step in self.symbol.path if step != "default")]
        return last

    def __str__(self) -> str:
        return f"`{self.name}` at {self.path}:{self.lines.start}"


def uses_of(project: ParsedProject, modules: Collection[str], language: Language) -> list[Use]:
    """`modules` are the top-level names by which the package is imported."""
    found = (
        use for path in files_using(project.texts, modules, language) for use in _in_file(project.source(path), modules)
    )
    own = [use for use in found if use.symbol.package(language) in modules]
    for path, text in project.texts.items():
        for module in () if language.owns(path) else modules:  # as in a Vue component
            if named := re.search(rf"""['"]{re.escape(module)}['"/]""", text):
                line = text.count("\n", 0, named.start()) + 1
                own.append(Use(path, range(line, line + 1), Symbol(module), "opaque", Statement(path, line, 0)))
    return sorted(dict.fromkeys(own), key=lambda use: (use.path, use.lines.start))


def _in_file(source: SourceFile, modules: Collection[str]) -> Iterator[Use]:
    references = [each for each in source.references.values() if each.symbol.package(source.language) in modules]
    asked = {one or other for one, other in _ASKS_BY_NAME.findall(source.text)}
    tested = {each.symbol for each in references if asked.intersection(each.tail) or _is_tested(source, each)}
    versions = [each.node for each in references if "version" in each.symbol.path]
    # The project may put a method of its own on a package's value.
    assigned = {each.symbol for each in references if _is_assigned(each.node) and not each.symbol.static}
    own = assigned & {each.symbol for each in references if call_of(each.node)}
    for reference in (each for each in references if each.symbol not in own):
        if use := _of_reference(source, reference):
            is_guarded = any(Symbol(use.symbol.module, use.symbol.path[:n]) in tested for n in range(1, 9))
            through = reference.via[0].node if reference.via else reference.root
            is_chosen = (reference.via or imports.loaded(reference.root)) and _is_one_of_several(through)
            is_guarded = is_guarded or _depends_on_release(reference.node, versions)
            yield use._replace(guarded=bool(is_guarded or is_chosen))
    used = {reference.via for reference in references}
    for statement in source.scopes.statements:
        form = _form(source, statement.form)
        for name in (name for name in statement.names if not source.is_own(name)):
            is_type = name.only_type or statement.form.endswith("type")
            is_used = (statement, name) in used
            is_linked = form in ("import", "module") and not re.search(r"\.[cm]?tsx?$", source.path)
            # Otherwise only a use of the name can fail.
            looks_up = source.language is PYTHON or statement.form == "export" or (is_linked and not is_used)
            symbol = name.symbol if looks_up else Symbol(name.symbol.module)
            kind: Kind = "type" if is_type else "import" if is_used else "load"
            yield _use(source, statement.node, symbol, kind, form)._replace(guarded=_is_one_of_several(statement.node))
    yield from _without_a_name(source)
    yield from _overrides(source)


def _of_reference(source: SourceFile, reference: Reference) -> Use | None:
    symbol, node, call = reference.symbol, reference.node, call_of(reference.node)
    loader = reference.via[0].form if reference.via else "require" if imports.loaded(reference.root) else ""
    form = _form(source, loader)
    if _is_type(source, node):
        return _use(source, node, symbol, "type", form)
    if not symbol.static:  # what lies deeper in a value than its first member may be anyone's data
        first = 1 + max(at for at, step in enumerate(symbol.path) if step[0] in "({")
        if first == len(symbol.path) or (len(reference.base.path) > first and not (call and reference.tail)):
            return None
        symbol = symbol if call else Symbol(symbol.module, symbol.path[: first + 1])
    if call:
        return _use(source, call, symbol, "call", form)._replace(arguments=_arguments(source, call))
    above = node.parent()
    taker = syntax.nearest(node, syntax.CALLS) if above and above.kind() == "arguments" else None
    if taker and _INTEROP.search((syntax.callee(taker) or taker).text()):  # it takes either form of module
        return _use(source, node, symbol, "opaque", form)
    is_alone = above is not None and above.kind() == "expression_statement"
    return _use(source, node, symbol, "load" if is_alone else "value", form)


def _without_a_name(source: SourceFile) -> Iterator[Use]:
    """`import 'a'`, `export * from 'a'`, `import('a')` and `from a import *`."""
    named = {statement.node for statement in source.scopes.statements}
    for node in syntax.parts(source.root):
        module = node.field("module_name") if source.language is PYTHON else node.field("source")
        if module and node not in named:
            kind: Kind = "load" if node.kind() == "import_statement" else "opaque"
            name = syntax.string_value(module) or module.text()
            yield _use(source, node, Symbol(name), kind, _form(source, "import"))
    for call in source.scopes.calls:
        function, given = syntax.callee(call), syntax.arguments(call)
        if function and function.kind() == "import" and given and (text := syntax.string_value(given[0])):
            yield _use(source, call, Symbol(text), "opaque", "module")


def _overrides(source: SourceFile) -> Iterator[Use]:
    headers = source.root.find_all(kind="class_definition" if source.language is PYTHON else "class_heritage")
    for owner in headers if source.language is PYTHON else filter(None, (each.parent() for each in headers)):
        base = source.base(owner)
        for method in syntax.parts(owner.field("body")) if base and base.static else ():
            name = method.field("name") if method.kind() in syntax.FUNCTIONS else None
            if base and name and not name.text().startswith("__") and name.text() != "constructor":
                use = _use(source, name, base.then(CALLED, name.text()), "override", "")
                yield use._replace(statement=statement_at(source.path, start_of(method)))


def _use(source: SourceFile, node: SgNode, symbol: Symbol, kind: Kind, form: Form) -> Use:
    """A call at the end of a chain is placed on the line of its own name."""
    function = syntax.callee(node)
    first = function.range().end.line if function else node.range().start.line
    return Use(
        source.path, range(first + 1, node.range().end.line + 2), symbol, kind, statement_at(source.path, node), form
    )


def _form(source: SourceFile, loader: str) -> Form:
    if source.language is PYTHON or not loader:
        return ""
    if loader == "require":
        return "require"
    return "module" if loader == "await import" or source.path.endswith((".mjs", ".mts")) else "import"


def _arguments(source: SourceFile, call: SgNode) -> Arguments:
    given, listed = syntax.positional(call), call.field("arguments")
    holders = [listed] if source.language is PYTHON else [source.literal(syntax.bare(node)) for node in given]
    names = (entry.name for holder in holders if holder for entry in syntax.entries(holder))
    return Arguments(
        positional=sum(node.kind() not in syntax.SPREADS for node in given),
        keywords=tuple(dict.fromkeys(name for name in names if name.isidentifier())),
        is_open=any(node.kind() in syntax.SPREADS for node in syntax.arguments(call)),
        constructs=call.kind() == "new_expression",
        ends_in_function=any(node.kind() in syntax.FUNCTIONS for node in given[-1:]),
    )


def _is_type(source: SourceFile, node: SgNode) -> bool:
    """Whether it is in a type that is never evaluated."""
    if source.language is PYTHON:
        return bool(syntax.nearest(node, ("type",)) and re.search(r"from __future__ import .*annotations", source.text))
    holders = ("type_annotation", "type_arguments", "implements_clause")
    return node.kind().endswith("type_identifier") or syntax.nearest(node, holders) is not None


def _is_tested(source: SourceFile, reference: Reference) -> bool:
    """Whether the code only asks here if the symbol is there."""
    node, above = reference.node, reference.node.parent()
    if above and above.kind() == "parenthesized_expression":
        node, above = above, above.parent()
    if above is None or source.language is PYTHON:  # Python raises for a name that is missing
        return False
    if call_of(node):
        return above.text()[len(node.text()) :].startswith("?.")
    is_operand = above.kind() in ("unary_expression", "binary_expression") and _TESTS_A_VALUE.match(above.text())
    if above.kind() == "binary_expression" and above.field("right") == node and not _is_condition(above):
        return False
    return bool(is_operand) or above.field("condition") == node


def _is_condition(node: SgNode) -> bool:
    """Whether only its truth counts, as in `if (a && b)` or on the left of another operator."""
    above = node.parent()
    if above is None:
        return False
    if node in (above.field("condition"), above.field("left")):
        return above.kind() in _CHOICES or above.kind() == "binary_expression"
    return above.kind() in ("parenthesized_expression", "binary_expression") and _is_condition(above)


def _is_one_of_several(node: SgNode) -> bool:
    """Whether an import may be one of several, as in a `try`, or in an `if` outside any function."""
    for above in node.ancestors():
        if above.kind() in syntax.FUNCTIONS:
            return False
        header = above.text().partition("\n")[0] if above.kind() in ("if_statement", "with_statement") else ""
        is_chosen = above.kind() == "if_statement" and not re.search(r"__main__|require\.main", header)
        if above.kind() == "try_statement" or "suppress(" in header:
            return True
        if is_chosen and not syntax.nearest(above, syntax.FUNCTIONS):
            return True
    return False


def _is_assigned(node: SgNode) -> bool:
    above = node.parent()
    return above is not None and above.kind() in ("assignment", "assignment_expression") and above.field("left") == node


def _depends_on_release(node: SgNode, versions: Collection[SgNode]) -> bool:
    """Whether a use is in a branch on a version, or in a `try` that expects a name to be missing."""
    for choice in (above for above in node.ancestors() if above.kind() in _CHOICES):
        caught = [syntax.parts(clause)[0] for clause in choice.children() if clause.kind() == "except_clause"]
        tests = [choice.field("condition"), *(each for each in caught if each.kind() != "block")]
        for test in filter(None, tests):
            if _ASKS_FOR_A_RELEASE.search(test.text()) or any(test in each.ancestors() for each in versions):
                return True
    return False
