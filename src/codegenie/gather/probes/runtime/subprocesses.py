"""The programs that the code starts, and whether it needs a shell to do so."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from codegenie.gather.contract import Probe, View
from codegenie.gather.probes.code import syntax
from codegenie.gather.probes.code.syntax import argument, arguments, calls, first_child, line, literal, text, words
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, joined, place, plural, tally
from codegenie.repo.paths import role_of

if TYPE_CHECKING:
    from tree_sitter import Node

_Site = tuple[int, str, str | None, bool]
_SHELLS = {"sh", "bash", "zsh", "dash", "ash", "ksh"}
# For each module, its functions that always use a shell, and the others.
_NODE = {
    "child_process": ("exec execSync", "spawn spawnSync execFile execFileSync"),
    "execa": ("", "execa execaSync execaCommand execaCommandSync"),
    "cross-spawn": ("", "spawn sync"),
    "shelljs": ("exec", ""),
}
_PYTHON = {
    "subprocess": ("getoutput getstatusoutput", "run call check_call check_output Popen"),
    "os": ("system popen", "execv execve execvp execvpe execl execlp posix_spawn"),
    "asyncio": ("create_subprocess_shell", "create_subprocess_exec"),
}


class Subprocess(Record, frozen=True):
    file: str
    line: int
    through: str
    program: str | None  # null if it is computed
    shell: bool


def _site(call: "Node", through: str, always_shell: bool) -> _Site:
    first = argument(call)
    if first and first.type in ("list", "tuple"):
        first = first_child(first)
    written = text(first).lstrip("fbr") if first and ("string" in first.type or "binary" in first.type) else ""
    start = re.match(r"[\"'`]+([\w./+-]+)[\s\"'`]", written)
    options = "".join(text(each) for each in arguments(call)[1:] if "function" not in each.type)
    asked = re.search(r"\bshell\s*[:=]\s*+(?!false|False|None|undefined)", options)
    program = start[1] if start else None
    return line(call), through, program, bool(always_shell or asked or str(program).rpartition("/")[2] in _SHELLS)


def _bindings(statement: str, module: str, functions: list[str]) -> tuple[set[str], dict[str, str]]:
    """From the text of an import: the names of the module itself, and each local name's function."""
    renamed = dict(re.findall(r"([\w$]+)\s*(?::|\sas\s)\s*([\w$]+)", statement))
    names = set(re.findall(r"[\w$]+", statement))
    local = {renamed.get(name, name): name for name in functions if name in names}
    if taken := re.match(r"([\w$]+)\s*=.*(?:\)|\w)\.(\w+)\)?$", statement):
        local |= {taken[1]: taken[2]} if taken[2] in functions else {}
    return names | {module}, local


def _uses(source: SourceText, statements: list[str], module: str, kinds: tuple[str, str]) -> Iterator[_Site]:
    functions = " ".join(kinds).split()
    owners, local = _bindings("\n".join(statements), module, functions)
    for statement in statements:
        local |= _bindings(statement, module, functions)[1]
    for alias, name in re.findall(r"([\w$]{1,80})\s*=\s*(?:util\.)?promisify\((?:[\w$]+\.)?(\w+)\)", source.text):
        local |= {alias: local.get(name, name)} if local.get(name, name) in functions else {}
    for name in dict.fromkeys([*functions, *local]):
        for call, on in calls(source, name):
            function = local.get(name) if not on else name if on in owners or module in on.split("(")[-1] else None
            if function in functions:
                yield _site(call, f"{module}.{function}", function in kinds[0].split())


def _javascript(source: SourceText) -> Iterator[_Site]:
    for module, kinds in _NODE.items():
        statements = []
        for mention in re.finditer(rf"{module}['\"]".encode(), source.data) if module.encode() in source.data else ():
            node = source.tree.descendant_for_byte_range(mention.start(), mention.end())
            if node and literal(node) in (module, f"node:{module}"):
                while node.parent and not node.type.endswith(("statement", "declarator")):
                    node = node.parent
                statements.append(text(node)[:2000])
        if statements:
            yield from _uses(source, statements, module, kinds)


def _python(source: SourceText) -> Iterator[_Site]:
    for module, kinds in _PYTHON.items():
        outer = (word.parent and word.parent.parent for word in words(source, module, r"[\s,]|\Z"))
        imports = (node.parent if node.type == "aliased_import" else node for node in outer if node)
        if statements := [text(node)[:2000] for node in imports if node and node.type.startswith("import")]:
            yield from _uses(source, statements, module, kinds)


_PER_FILE = syntax.per_file(list[_Site], _javascript, _python)


def _run(view: View) -> Facts[Subprocess]:
    rows = [Subprocess(path, *site) for path, sites in view.readings(_PER_FILE).items() for site in sites]
    own = [row for row in rows if role_of(row.file) == "source"]
    shells = [row for row in own if row.shell]
    programs = tally(row.program for row in own if row.program)
    sentences = [
        f"The source starts a program in {plural(len(own), 'place')}{': ' * bool(programs)}{counted(programs)}."
        if own
        else "No call in the source was seen to start a program.",
        f"Through a shell: {joined((place(r.file, r.line) for r in shells[:4]), 4, len(shells))}." if shells else "",
    ]
    return Facts(rows, sentences)


PROBE = Probe("subprocesses", "runtime", _run, Subprocess, per_file=_PER_FILE)
