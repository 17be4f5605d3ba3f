"""Writes the new Dockerfile: the old last stage becomes a build stage, and one on the target follows it."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from codegenie.gather.probes.runtime import certificates
from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction, json_array, split
from codegenie.gather.probes.runtime.dockerfiles import absolute
from codegenie.gather.probes.runtime.shell_syntax import program
from codegenie.tasks.distroless import carry
from codegenie.tasks.distroless.dockerfile import Dockerfile, Edits, Words
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.rebase import Rebase, venv_of

_STOPPER = "/stop-on-sigterm.cjs"
_STOP_NODE = 'process.on("SIGTERM", () => process.listenerCount("SIGTERM") > 1 || process.exit(143))'
_STOP_PYTHON = "import os, signal; os.getpid() == 1 and signal.signal(15, lambda *_, end=os._exit: end(143))"
_HANDLE_SIGTERM = {"gunicorn", "uvicorn", "hypercorn", "daphne", "granian", "celery", "fastapi", "next"}
_GLOBAL = "/opt/node"
# pnpm's own entries in node_modules/.bin are shell scripts.
_BINS = {
    "next": "next/dist/bin/next", "vite": "vite/bin/vite.js", "tsx": "tsx/dist/cli.mjs", "serve": "serve/build/main.js",
    "ts-node": "ts-node/dist/bin.js", "fastify": "fastify-cli/cli.js", "remix-serve": "@remix-run/serve/dist/cli.js",
    "react-router-serve": "@react-router/serve/bin.js",
}  # fmt: skip


@dataclass(frozen=True)
class Rewritten:
    text: str
    carried: list[str]
    notes: list[str]


def with_workdir(file: Dockerfile) -> str | None:
    """Gives a service that lies in / a folder of its own, where nothing names its files by an absolute path."""
    final = file.final
    copies = [
        step
        for step in file.steps([final], "COPY", "ADD")
        if not step.arguments.rstrip('"] ').split()[-1].lstrip('"').startswith("/")
    ]
    if final.workdir or final.parent is not None or not copies or len(copies) < len(final.copies):
        return None
    if any(
        re.search(r"(?<![\w:/.])/(?!bin/|usr/|dev/|etc/|var/|tmp/)\w", step.arguments)
        for step in file.steps([final], "CMD", "ENTRYPOINT", "ENV")
    ):
        return None
    (edits := Edits(file)).add(file.head(final), [file.line("WORKDIR", "/app")])
    return edits.applied()


class Rewrite:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._file, self._edits = plan, plan.file, Edits(plan.file)
        self._venv = venv_of(plan) if plan.runtime == "python" else None
        self._python = f"{self._venv}/bin/python"
        self._last_steps: list[str] = []
        self._more = [self._venv] if self._venv else []
        self._notes: list[str] = []

    def done(self) -> Rewritten:
        """Raises Declined."""
        plan, file, edits, line = self._plan, self._file, self._edits, self._file.line
        (rebase := Rebase(plan, edits, self._venv)).apply()
        if rebase.roots and plan.native:
            self._notes.append(
                f"Packages are now installed on {plan.target.build}, since some may be compiled ({', '.join(plan.native[:4])})."
            )
        entrypoint, command = self._command()
        self._prepare()
        carried = carry.paths(plan, edits, self._more)
        name, owner = self._name_stage(), f"{plan.target.user}:{plan.target.user}"
        platform = [flag for flag in file.head(file.shipped[0]).flags if flag.startswith("--platform")]
        named = f" {file.keyword('AS')} {file.final.name}" if file.final.name and file.final.name != name else ""
        lines = ["", line("FROM", " ".join([*platform, plan.target.image]) + named), *self._variables()]
        for path in carried:
            pair = [path, posixpath.dirname(path).rstrip("/") + "/" if re.search(r"[*?\[]", path) else path]
            flags = f"--from={name}" + f" --chown={owner}" * (
                path not in (self._venv, _STOPPER, _GLOBAL, carry.CERTIFICATES)
            )
            lines.append(
                line("COPY", f"{flags} {json.dumps(pair, ensure_ascii=False) if ' ' in path else ' '.join(pair)}")
            )
        lines += [line("WORKDIR", plan.start.workdir), line("USER", owner)]
        lines += map(self._moved, file.steps(file.shipped, "LABEL", "MAINTAINER", "EXPOSE", "VOLUME", "STOPSIGNAL"))
        lines += self._health()
        lines += [comment for step in file.steps([file.final], "ENTRYPOINT", "CMD") for comment in self._comments(step)]
        lines += [line("ENTRYPOINT", entrypoint), *([line("CMD", command)] if command else [])]
        self._finish(file.final in rebase.stages)
        return Rewritten(edits.applied(lines), carried, self._notes)

    def _name_stage(self) -> str:
        """The new last stage takes the old one's name, which a `--target` may ask for."""
        final, head = self._file.final, self._file.head(self._file.final)
        taken = {(stage.name or "").lower() for stage in self._file.stages}
        wanted = f"{final.name}-build" if final.name else "build"
        name = next(
            n for n in (wanted, "assemble", *(f"{wanted}-{i}" for i in range(2, 999))) if n.lower() not in taken
        )
        text = self._edits.current(head)
        self._edits.replace(
            head, text[: text.rindex(final.name)] + name if final.name else f"{text} {self._file.keyword('AS')} {name}"
        )
        return name

    def _command(self) -> tuple[Words, Words]:
        plan, start = self._plan, self._plan.start
        name, arguments = program(start.words), start.words[1:]
        if not re.fullmatch(r"python[\d.]*" if self._venv else "node(?:js)?", name):
            own = (
                start.words[0]
                if "/" in start.words[0] and not re.match(r"/usr/|/root/\.local", start.words[0])
                else None
            )
            arguments = (own or (f"{self._venv}/bin/{name}" if self._venv else self._node_program(name)), *arguments)
        elif not arguments and start.kept is None:
            raise start.declined(f"The image starts {name} with no program; name the service's file.")
        first: Words = (self._python if self._venv else plan.target.program,)
        if start.supervised and not (plan.handles_sigterm or {name, *arguments[:2]} & _HANDLE_SIGTERM):
            self._notes.append(
                "The service is now PID 1, which ignores a signal that it has no handler for, so one is added for SIGTERM."
            )
            if self._venv:
                self._last_steps.append(
                    f'for lib in {self._venv}/lib/python3*; do echo {shlex.quote(_STOP_PYTHON)} > "$lib/site-packages/sigterm.pth"; done'
                )
            else:
                self._last_steps.append(f"echo {shlex.quote(_STOP_NODE)} > {_STOPPER}")
                self._more.append(_STOPPER)
                first = (*first, "--require", _STOPPER)
        at = 0 if start.kept is None else max(0, len(arguments) - start.kept)
        return (*first, *arguments[:at]), arguments[at:]

    def _node_program(self, name: str) -> str:
        plan, commands = self._plan, [words for _, words in self._file.commands(self._file.shipped)]
        package = plan.service.package(plan.start.workdir)
        declared = {each.name for each in package.requires} if package else set()
        everywhere = [word for words in commands if {"-g", "--global", "global"} & set(words) for word in words]
        is_global = next(
            (
                words
                for words in commands
                if {"-g", "--global"} & set(words)
                and words[0] == "npm"
                and name in [w.partition("@")[0] for w in words]
            ),
            None,
        )
        if is_global and name not in declared:
            modules = f"{_GLOBAL}/lib/node_modules"
            self._last_steps.append(
                f'mkdir -p {_GLOBAL}/bin {modules} && cp -P "$(command -v {name})" {_GLOBAL}/bin/ && cp -R "$(npm root -g)/{name}" {modules}/'
            )
            self._more.append(_GLOBAL)
            return f"{_GLOBAL}/bin/{name}"
        on_path = plan.start.runner or any(
            each.name == "PATH" and "node_modules" in (each.value or "") for each in self._file.final.environment
        )
        if (
            not (on_path and declared)
            or (name not in declared and name in [word.partition("@")[0] for word in everywhere])
            or (plan.start.runner == "npx" and not any(name.partition("-")[0] in each for each in declared))
        ):
            raise plan.start.declined(f"{name} is not a program of the project's own packages; add it to package.json.")
        if not any(words[0] == "pnpm" for _, words in self._file.commands(self._file.needed())):
            return f"node_modules/.bin/{name}"
        if name not in _BINS:
            raise plan.start.declined(f"pnpm starts {name} through a shell script; start its file with node.")
        return f"node_modules/{_BINS[name]}"

    def _prepare(self) -> None:
        plan, file, target = self._plan, self._file, self._plan.target
        if self._venv and target.build_program:
            self._last_steps.append(
                f'for link in {self._python}*; do ln -sf {target.program} "$link"; done'
                f" && sed -i 's|^home = .*|home = {posixpath.dirname(target.program)}|' {self._venv}/pyvenv.cfg"
            )
        volumes = [
            absolute("/", plan.service.expand(word))
            for step in file.steps(file.shipped, "VOLUME")
            for word in json_array(step.arguments) or split(step.arguments, file.escape)
        ]
        if volumes := [path for path in volumes if path != "/tmp" and "$" not in path]:  # or root would own them
            self._last_steps.append(shlex.join(["mkdir", "-p", *volumes]))
            self._more += volumes
        uses = plan.service.context.rows(certificates.PROBE)
        if any(use.file == file.path and use.shipped and use.name == "update-ca-certificates" for use in uses):
            self._more.append(carry.CERTIFICATES)
        if plan.start.runner == "yarn" and plan.service.uses_plug_and_play():
            raise plan.start.declined("yarn's Plug'n'Play loader starts the service; set `nodeLinker: node-modules`.")
        if low := [
            port for port in file.final.ports if re.fullmatch(r"\d{1,3}|10[01]\d|102[0-3]", port.partition("/")[0])
        ]:
            self._notes.append(
                f"Port {low[0]} is below 1024. Docker lets any user listen there; an older Kubernetes may not."
            )

    def _variables(self) -> Iterator[str]:
        """The old image's, in their order, and then those that its scripts set."""
        file, plan = self._file, self._plan
        kept = " ".join(
            step.arguments for step in file.steps(file.shipped, "ENV", "LABEL", "EXPOSE", "VOLUME", "STOPSIGNAL", "ARG")
        )
        for step in file.steps(file.shipped, "ARG", "ENV"):
            names = re.findall(r"(?:^|\s)(\w+)", step.arguments)
            if step.keyword == "ENV" or any(re.search(rf"\$\{{?{name}\b", kept) for name in names):
                yield self._edits.current(step)
        folder = posixpath.dirname(self._python if self._venv else plan.target.program)
        listed = next((each.value or "" for each in file.final.environment if each.name == "PATH"), "")
        if folder not in ("/usr/bin", *listed.split(":")):
            yield file.line("ENV", f"PATH={folder}:$PATH")
        for name, value in plan.start.env.items():
            yield file.line(
                "ENV", f"{name}=" + (value if re.fullmatch(r"[\w./:=,@+-]+", value) else shlex.quote(value))
            )

    def _moved(self, step: Instruction) -> str:
        return self._edits.take(step) if step.line > self._file.final.line else self._edits.current(step)

    def _comments(self, step: Instruction) -> list[str]:
        """Removes the instruction from the last stage."""
        return [line for line in self._moved(step).split("\n") if line.lstrip().startswith("#")]

    def _health(self) -> Iterator[str]:
        for step in self._file.steps([self._file.final], "HEALTHCHECK"):
            yield from self._comments(step)
        if check := self._plan.health:
            argv = json.dumps(
                [self._python if self._venv else self._plan.target.program, *check.arguments], ensure_ascii=False
            )
            yield self._file.line("HEALTHCHECK", " ".join([*check.step.flags, self._file.keyword("CMD"), argv]))

    def _finish(self, is_root: bool) -> None:
        if self._last_steps:
            file = self._file
            lines = [file.line("USER", "root")] * (
                not is_root and bool(file.final.user or not re.fullmatch("(.*/library/)?node", file.final.image))
            )
            self._edits.add(file.instructions[-1], [*lines, *(file.line("RUN", step) for step in self._last_steps)])
