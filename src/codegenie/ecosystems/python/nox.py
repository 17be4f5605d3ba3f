"""Reads what a session of nox would install and run, as far as its file says so in literals. Nothing is executed."""

import ast
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from codegenie.ecosystems.commands import Call, Opened, Purpose, Script, Setting, purpose_of_name


def opened(call: Call) -> Opened | None:
    if not (file := call.read("noxfile.py")):
        return None
    try:
        module = ast.parse(file.text)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise file.syntax_error("Python", error) from error
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    sessions = {_name(node): node for node in functions if "session" in "".join(map(ast.unparse, node.decorator_list))}
    asked = re.search(
        r" (?:-[a-zA-Z]?[se]|--sessions?)[ =]([\w-]+?)(?:-(?:pypy)?\d\S*|\(.*)?( |$)", " ".join(call.words)
    )
    chosen = asked[1] if asked else call.variables.get("NOXSESSION")
    name = chosen or next((name for name in sessions if purpose_of_name(name) == Purpose.TEST), "")
    if name not in sessions:
        return None
    constants = {
        target.id: node.value
        for node in (*module.body, *sessions[name].body)
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    return Opened(list(_scripts(file.name, sessions[name], constants)), name=name)


def _name(function: ast.FunctionDef) -> str:
    given = re.search(r"\bname='([^']+)'", "".join(map(ast.unparse, function.decorator_list)))
    return given[1] if given else function.name


def _scripts(path: str, session: ast.FunctionDef, constants: Mapping[str, ast.expr]) -> Iterator[Script]:
    for call in sorted((node for node in ast.walk(session) if isinstance(node, ast.Call)), key=lambda n: n.lineno):
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        words = _words(call.args, constants)
        if method == "install" and words:
            yield Script(shlex.join(["pip", "install", *words]), path, call.lineno)
        elif method in ("run", "run_always", "run_install") and words:
            tables = [each.value for each in call.keywords if each.arg == "env" and isinstance(each.value, ast.Dict)]
            pairs = (_words([k, v], constants) for t in tables for k, v in zip(t.keys, t.values, strict=True) if k)
            variables = {pair[0]: Setting(pair[1], path, call.lineno) for pair in pairs if len(pair) == 2}
            yield Script(shlex.join(words), path, call.lineno, variables=variables)


def _words(nodes: Sequence[ast.expr], constants: Mapping[str, ast.expr]) -> list[str]:
    """The words that are literals. An option is left out with a value that is not one."""
    words: list[str] = []
    for node in nodes:
        match node:
            case ast.Constant(value=str(text)):
                words.append(text)
            case ast.Name(id=name) if name in constants:
                words += _words([constants[name]], {})
            case ast.Starred(value=inner) | ast.BoolOp(values=[*_, inner]):
                words += _words([inner], constants)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                words += _words(items, constants)
            case _ if words and words[-1].startswith("-") and "=" not in words[-1]:
                words.pop()
    return words
