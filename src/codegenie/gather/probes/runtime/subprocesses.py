"""The programs that the code starts, and whether it needs a shell to do so."""

import re
from collections.abc import Iterator

from codegenie.gather.contract import Probe, View
from codegenie.gather.probes.code import syntax
from codegenie.gather.probes.code.syntax import (
    Node,
    argument,
    arguments,
    calls,
    first_child,
    line,
    literal,
    text,
    words,
)
from codegenie.gather.probes.runtime.shell_syntax import SHELLS
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, places, plural, tally, with_details

_Site = tuple[int, str, str | None, bool]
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


def _site(call: Node, through: str, always_shell: bool) -> _Site:
    first = argument(call)
    if first and first.type in ("list", "tuple"):
        first = first_child(first)
    written = text(first).lstrip("fbr") if first and ("string" in first.type or "binary" in first.type) else ""
    start = re.match(r"[\"'`]+([\w./+-]+)[\s\"'`]", written)
    options = "".join(text(each) for each in arguments(call)[1:] if "function" not in each.type)
    asked = re.search(r"\bshell\s*[:=]\s*+(?!false|False|None|undefined)", options)
    program = start[1] if start else None
    return line(call), through, program, bool(always_shell or asked or str(program).rpartition("/")[2] in SHELLS)


def _bindings(statement: str, module: str, functions: list[str]) -> tuple[set[str], dict[str, str]]:
    """From the text of an import: the names of the module itself, and each local name's function."""
    renamed = dict(re.findall(r"([\w$]+)\s*(?::|\sas\s)\s*([\w$]+)", statement))
    names = set(re.findall(r"[\w$]+", statement))
    local = {renamed.get(name, name): name for name in functions if name in names}
    if (taken := re.match(r"([\w$]+)\s*=.*(?:\)|\w)\.(\w+)\)?$", statement)) and taken[2] in functions:
        local[taken[1]] = taken[2]
    return names | {module}, local


def _uses(source: SourceText, statements: list[str], module: str, kinds: tuple[str, str]) -> Iterator[_Site]:
    functions = " ".join(kinds).split()
    owners, local = _bindings("\n".join(statements), module, functions)
    for statement in statements:
        local |= _bindings(statement, module, functions)[1]
    for alias, name in re.findall(r"([\w$]{1,80})\s*=\s*(?:util\.)?promisify\((?:[\w$]+\.)?(\w+)\)", source.text):
        if local.get(name, name) in functions:
            local[alias] = local.get(name, name)
    for name in dict.fromkeys([*functions, *local]):
        for call, on in calls(source, name):
            function = name if on else local.get(name)
            if function in functions and (not on or on in owners or module in on.split("(")[-1]):
                yield _site(call, f"{module}.{function}", function in kinds[0].split())


def _javascript(source: SourceText) -> Iterator[_Site]:
    for module, kinds in _NODE.items():
        if module.encode() not in source.data:
            continue
        statements = []
        for mention in re.finditer(rf"{module}['\"]".encode(), source.data):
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
    own = in_source(rows)
    shells = [row for row in own if row.shell]
    programs = tally(row.program for row in own if row.program)
    if not own:
        return Facts(rows, ["No call in the source was seen to start a program."])
    headline = f"The source starts a program in {with_details(plural(len(own), 'place'), counted(programs))}."
    return Facts(rows, [headline, f"Through a shell: {places(shells, 4)}." if shells else ""])


PROBE = Probe("subprocesses", "runtime", _run, Subprocess, per_file=_PER_FILE)
