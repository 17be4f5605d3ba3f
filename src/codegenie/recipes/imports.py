"""Reads a file's import statements, and writes them again with other contents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ast_grep_py import SgNode

from codegenie.recipes import syntax
from codegenie.recipes.languages import PYTHON, Language
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import Edit, parts, string_value


class ImportedName(NamedTuple):
    local: str  # dotted, for Python's `import a.b`
    symbol: Symbol
    only_type: bool = False


@dataclass(eq=False)
class Statement:
    node: SgNode  # for `require`, the declarator
    form: str  # python, import, import type, export, export type, require or await import
    names: list[ImportedName] = field(default_factory=list)


def loaded(node: SgNode) -> str | None:
    """The module's name, if the node is `require('module')`."""
    function = node.field("function") if node.kind() == "call_expression" else None
    given = syntax.arguments(node) if function and function.text() == "require" else []
    return string_value(given[0]) if len(given) == 1 else None


def read(node: SgNode, language: Language) -> Statement | None:
    kind = node.kind()
    if language is PYTHON:
        names = list(_python(node)) if kind in ("import_statement", "import_from_statement") else []
        return Statement(node, "python", names) if names else None
    if kind == "variable_declarator":
        return _required(node)
    if kind in ("import_statement", "export_statement") and (names := list(_ecmascript(node))):
        only_types = any(child.kind() == "type" for child in node.children())
        keyword = kind.partition("_")[0]
        return Statement(node, f"{keyword} type" if only_types else keyword, names)
    return None


def _python(node: SgNode) -> Iterator[ImportedName]:
    origin = node.field("module_name")
    for item in node.field_children("name"):
        name, alias = (item.field("name") or item).text(), item.field("alias")
        yield ImportedName(alias.text() if alias else name, Symbol(origin.text(), (name,)) if origin else Symbol(name))


def _ecmascript(node: SgNode) -> Iterator[ImportedName]:
    for clause in parts(node):
        if not (module := string_value(node.field("source") or clause.field("source"))):
            continue
        if clause.kind() == "import_require_clause":
            yield ImportedName(parts(clause)[0].text(), Symbol(module))
        for item in parts(clause) if clause.kind() == "import_clause" else [clause]:
            if item.kind() == "identifier":
                yield ImportedName(item.text(), Symbol(module, ("default",)))
            elif item.kind() == "namespace_import":
                yield ImportedName(parts(item)[0].text(), Symbol(module))
            for each in parts(item) if item.kind() in ("named_imports", "export_clause") else ():
                if name := each.field("name"):
                    only_type = each.children()[0].kind() == "type"
                    yield ImportedName((each.field("alias") or name).text(), Symbol(module, (name.text(),)), only_type)


def _required(node: SgNode) -> Statement | None:
    target, value = node.field("name"), node.field("value")
    if not (target and value) or node.field("type"):
        return None
    form, module = "require", loaded(value)
    if value.kind() == "await_expression" and (function := syntax.callee(call := parts(value)[0])):
        given = syntax.arguments(call) if function.kind() == "import" else []
        form, module = "await import", string_value(given[0]) if len(given) == 1 else None
    statement = node.parent()
    above = statement and statement.parent()
    if not module or (above and above.kind() == "export_statement"):
        return None
    if target.kind() == "identifier":
        return Statement(node, form, [ImportedName(target.text(), Symbol(module))])
    names = []
    for item in parts(target):
        key, local = item.field("key") or item, item.field("value") or item
        if local.kind() not in ("identifier", "shorthand_property_identifier_pattern") or not key.text().isidentifier():
            return None
        names.append(ImportedName(local.text(), Symbol(module, (key.text(),))))
    return Statement(node, form, names) if names and target.kind() == "object_pattern" else None


def rewrite(text: str, statement: Statement, names: Sequence[ImportedName]) -> Edit:
    """An edit that gives a statement these names in place of its own, in as many statements as that takes."""
    node, quote = statement.node, "'" if "'" in statement.node.text() else '"'
    lines = list(write(statement.form, names, quote))
    lines = [" ".join([line, *(n.text() for n in parts(node) if n.kind() == "import_attribute")]) for line in lines]
    whole = node.parent() if node.kind() == "variable_declarator" else node
    assert whole
    if whole.kind() in syntax.DECLARATIONS and len(declarators := parts(whole)) > 1:
        if lines:
            return syntax.replacing(node, ", ".join(lines))
        if (at := declarators.index(node)) == 0:
            return Edit(syntax.span(node)[0], syntax.span(declarators[1])[0], "")
        return Edit(syntax.span(declarators[at - 1])[1], syntax.span(node)[1], "")
    start, end = syntax.span(whole)
    indent, newline = syntax.indent_at(text, start), syntax.newline_of(text)
    if not lines:
        if whole.kind().startswith("import") and statement.form == "python" and parts(whole.parent()) == [whole]:
            return Edit(start, end, "pass")
        ends_line = indent is not None and text.startswith(newline, end)
        return Edit(start - len(indent or ""), end + len(newline), "") if ends_line else Edit(start, end, "")
    keyword = f"{whole.children()[0].text()} " if whole.kind() in syntax.DECLARATIONS else ""
    semicolon = ";" if whole.text().endswith(";") else ""
    lines = [keyword + line + semicolon for line in lines]
    comments = " ".join(dict.fromkeys(inner.text() for inner in syntax.walk(whole) if inner.kind() == "comment"))
    if comments and indent is not None and text[end : end + 1] in "\r\n":
        gap = "  " if statement.form == "python" else " "
        lines = [line + gap + comments for line in lines]
    return Edit(start, end, ("; " if indent is None else newline + indent).join(lines))


def write(form: str, names: Sequence[ImportedName], quote: str) -> Iterator[str]:
    for module in dict.fromkeys(name.symbol.module for name in names):
        own = list(dict.fromkeys(name for name in names if name.symbol.module == module))
        wholes, members = [n.local for n in own if not n.symbol.path], [n for n in own if n.symbol.path]
        source = f"{quote}{module}{quote}"
        if form == "python":
            yield from (f"import {_aliased(module, ' as ', local)}" for local in wholes)
            if members:
                yield f"from {module} import {_listed(members, ' as ')}"
        elif form in ("require", "await import"):
            yield from (f"{local} = {form}({source})" for local in wholes)
            if members:
                yield f"{{ {_listed(members, ': ')} }} = {form}({source})"
        else:
            yield from (f"{form} * as {local} from {source}" for local in wholes)
            default = next((n for n in members if n.symbol.path == ("default",) and form == "import"), None)
            clauses = [default.local] if default else []
            if rest := [name for name in members if name != default]:
                clauses.append(f"{{ {_listed(rest, ' as ')} }}")
            if clauses:
                yield f"{form} {', '.join(clauses)} from {source}"


def _listed(names: Sequence[ImportedName], joint: str) -> str:
    return ", ".join(("type " if n.only_type else "") + _aliased(n.symbol.path[0], joint, n.local) for n in names)


def _aliased(name: str, joint: str, local: str) -> str:
    return name if name == local else f"{name}{joint}{local}"
