"""The new image's ENTRYPOINT and CMD, and what the build must add for them."""

import re
import shlex
from dataclasses import dataclass

from codegenie.gather.probes.runtime.shell_syntax import program
from codegenie.tasks.distroless.dockerfile import Words
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.rebase import pip_targets, prefixes
from codegenie.tasks.distroless.start import expression
from codegenie.tasks.distroless.system import HANDLE_SIGTERM

_STOPPER = "/stop-on-sigterm.cjs"
_STOP_NODE = 'process.on("SIGTERM", () => process.listenerCount("SIGTERM") > 1 || process.exit(143))'
_STOP_PYTHON = "import os, signal; os.getpid() == 1 and signal.signal(15, lambda *_, end=os._exit: end(143))"
_GLOBAL = "/opt/node"
# pnpm's own entries in node_modules/.bin are shell scripts.
_BINS = {
    "next": "next/dist/bin/next", "vite": "vite/bin/vite.js", "tsx": "tsx/dist/cli.mjs", "serve": "serve/build/main.js",
    "ts-node": "ts-node/dist/bin.js", "fastify": "fastify-cli/cli.js", "remix-serve": "@remix-run/serve/dist/cli.js",
    "react-router-serve": "@react-router/serve/bin.js",
}  # fmt: skip


@dataclass(frozen=True)
class Launch:
    runtime: str  # its path in the new image
    entrypoint: Words
    command: Words
    additions: list[tuple[str, str | None]]  # commands for root at the end of the build, each with the path it makes
    notes: list[str]


def of(plan: Plan, venv: str | None) -> Launch:
    """How the new image starts the service. Raises Declined."""
    start, runtime = plan.start, f"{venv}/bin/python" if venv else plan.target.program
    name, arguments, first = program(start.words), start.words[1:], [runtime]
    additions, notes = list[tuple[str, str | None]](), []
    if re.fullmatch(r"python[\d.]*" if venv else "node(?:js)?", name):
        if not arguments and start.kept is None:
            raise start.declined(f"The image starts {name} with no program; name the service's file.")
    elif "/node_modules/.bin/" in f"/{start.words[0]}":
        arguments = (_installed(plan, start.words[0].rpartition(".bin/")[0], name), *arguments)
    elif "/" in start.words[0] and not (
        re.match(r"/usr/|.*/\.local/", start.words[0]) or start.words[0].rpartition("/bin/")[0] in prefixes(plan.file)
    ):
        arguments = start.words
    elif venv:
        path = plan.service.expand("$PATH").split(":")
        home = next((folder for folder in pip_targets(plan.file) if f"{folder}/bin" in path), venv)
        arguments = (f"{home}/bin/{name}", *arguments)
    else:
        script, copy = _node_program(plan, name)
        arguments = (script, *arguments)
        if copy:
            additions.append((copy, _GLOBAL))
    if start.supervised and not (plan.handles_sigterm or {name, *arguments[:2]} & HANDLE_SIGTERM):
        notes.append("The service is now PID 1, which ignores SIGTERM unless it has a handler, so one is added.")
        if venv:
            write = f'echo {shlex.quote(_STOP_PYTHON)} > "$lib/site-packages/sigterm.pth"'
            additions.append((f"for lib in {venv}/lib/python3*; do {write}; done", None))
        else:
            additions.append((f"echo {shlex.quote(_STOP_NODE)} > {_STOPPER}", _STOPPER))
            first += ["--require", _STOPPER]
    if start.expanded:
        terms = ", ".join(_as_python(word, start.expanded) for word in arguments)
        arguments = "-c", f"import os, sys; os.execl(sys.executable, sys.executable, {terms})"
    if plan.overrides.without_entrypoint:
        notes.append("The ENTRYPOINT is empty, because a deployment's command names its own program.")
        return Launch(runtime, (), (*first, *arguments), additions, notes)
    at = 0  # where CMD begins
    if start.kept is not None:
        at = len(arguments) if start.expanded else max(0, len(arguments) - start.kept)
    return Launch(runtime, (*first, *arguments[:at]), arguments[at:], additions, notes)


def _as_python(word: str, expanded: dict[str, bool]) -> str:
    if word not in expanded:
        return repr(word)
    return f"*{expression(word, 'python')}.split()" if expanded[word] else expression(word, "python")


def _node_program(plan: Plan, name: str) -> tuple[str, str | None]:
    """The file for Node to run and, for a program that is installed globally, the command that copies it there."""
    file, start = plan.file, plan.start
    package = plan.service.package(start.workdir)
    declared = {each.name for each in package.requires} if package else set()
    installers = {
        re.sub(r"(?<=.)@.*", "", word): words[0]
        for _, words in file.commands(file.shipped)
        if {"-g", "--global", "global"} & set(words)
        for word in words[2:]
        if not re.match(r"-|(?:install|i|add|npm|pnpm|yarn|corepack)(?:@|$)", word)
    }
    on_path = start.runner or "node_modules" in plan.service.expand("$PATH")
    is_global = name not in declared and (name in installers or (installers and not on_path))
    if is_global and set(installers.values()) == {"npm"}:
        modules = f"{_GLOBAL}/lib/node_modules"
        copies = f'cp -P "$(command -v {name})" {_GLOBAL}/bin/ && cd "$(npm root -g)"'
        folders = shlex.join(dict.fromkeys(each.partition("/")[0] for each in installers))
        return f"{_GLOBAL}/bin/{name}", f"mkdir -p {_GLOBAL}/bin {modules} && {copies} && cp -R {folders} {modules}/"
    is_downloaded = start.runner == "npx" and not any(name.partition("-")[0] in each for each in declared)
    if is_global or is_downloaded or not (on_path and declared):
        raise start.declined(f"{name} is not a program of the project's own packages; add it to package.json.")
    return _installed(plan, f"{plan.service.hoisted_to(start.workdir)}node_modules/", name), None


def _installed(plan: Plan, modules: str, name: str) -> str:
    if not any(words[0] == "pnpm" for _, words in plan.file.commands(plan.file.needed())):
        return f"{modules}.bin/{name}"
    if name not in _BINS:
        raise plan.start.declined(f"pnpm starts {name} through a shell script; start its file with node.")
    return modules + _BINS[name]
