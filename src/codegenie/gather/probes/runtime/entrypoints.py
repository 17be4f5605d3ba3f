"""What starts each image and package, followed through wrappers, scripts and package managers to the program."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from codegenie.ecosystems.declared import Manifest
from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.repository import manifests
from codegenie.gather.probes.runtime import dockerfiles
from codegenie.gather.probes.runtime.dockerfiles import Stage, absolute
from codegenie.gather.probes.runtime.images import known_entrypoint
from codegenie.gather.probes.runtime.launch import scrubbed, scrubbed_words
from codegenie.gather.probes.runtime.origins import origin
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, commands, inline_script, operands, program
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, place, plural, quoted, tally
from codegenie.repo.paths import folder_of, inside, join, prominence, upwards
from codegenie.secrets.redact import short

Process = Literal["program", "init", "shell", "package manager", "unknown"]
Words = tuple[str, ...]

_INITS = {"tini", "tini-static", "dumb-init", "catatonit", "docker-init"}
_NODE_MANAGERS = {"npm", "yarn", "pnpm"}
_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin")
_MOST_STEPS = 12  # scripts can call each other in a circle
_NOUNS = {"image": "image", "start": "start script", "procfile": "Procfile process", "program": "installed program"}


class StartScript(Record, frozen=True):
    file: str
    line: int | None = None
    name: str | None = None  # of a manifest's script, as is the command
    command: str | None = None
    ends_in_exec: bool | None = None  # of a shell script


class Entrypoint(Record, frozen=True):
    file: str
    line: int
    kind: Literal["image", "procfile", "start", "program"]
    command: str  # empty if an image leaves it to its base
    name: str | None = None
    form: Literal["exec", "shell"] | None = None
    runs: str | None = None  # the command that it comes to in the end
    pid1: Process | None = None
    through: tuple[StartScript, ...] = ()
    stop_signal: str | None = None


def _last_command(script: str) -> Words:
    return next((words for words, _ in reversed(list(commands(script))) if words[0] != "exit"), ())


def _read_script(source: SourceText) -> Words | None:
    """A shell script's last command. None for a file that is no shell script."""
    first = source.unmasked[:100].partition(b"\n")[0]
    is_shell = re.search(rb"[/ ](?:ba|a|da|z|k)?sh\b", first) if first.startswith(b"#!") else source.language == "Shell"
    if not is_shell:
        return None
    return tuple(short(word, 500) for word in scrubbed_words(_last_command(source.text) or (":",)))


_SCRIPTS = Select(("*entrypoint*", "{bin,script,scripts,docker}/*", "{start,run,boot,init,serve}"), ("Shell",))
_PER_FILE = PerFile(_SCRIPTS, Words, lambda view: _read_script)


@dataclass
class _CommandFollower:
    scripts: dict[str, Words]
    packages: dict[str, Manifest]
    folder: str
    stages: list[Stage] | None = None

    def _script(self, name: str) -> str | None:
        if self.stages is None:
            return path if (path := join(self.folder, name)) in self.scripts else None
        folders = (self.stages[-1].workdir, *(() if "/" in name else _PATH))
        return next(filter(None, (origin(self.stages, absolute(each, name), self.scripts) for each in folders)), None)

    def _package(self) -> Manifest | None:
        paths = [inside(folder, "package.json") for folder in upwards(self.folder)]
        if self.stages:
            paths.insert(0, origin(self.stages, absolute(self.stages[-1].workdir, "package.json"), self.packages) or "")
        return next((self.packages[path] for path in paths if path in self.packages), None)

    def _package_script(self, words: Words) -> tuple[list[StartScript], Words]:
        """The manifest's scripts that a command runs, and its last command. Another package's are not followed."""
        rest, package = operands(words), self._package()
        rest = operands(rest) if rest[:1] in (("run",), ("run-script",)) else rest
        own = words[: words.index("--")] if "--" in words else words
        if not (rest and package) or any(re.match(r"-[wCFr]$|--(?:prefix|work|filter|cwd|dir)", w) for w in own):
            return [], ()
        by_name = {each.name: each for each in package.scripts}
        if rest[0] not in by_name:
            return [], ("node", "server.js") if words == ("npm", "start") else ()  # npm's default
        chosen = [by_name[name] for name in (f"pre{rest[0]}", rest[0]) if name in by_name]
        steps = [StartScript(package.file, each.line, each.name, scrubbed(each.command)) for each in chosen]
        return steps, (*_last_command(steps[-1].command or ""), *(word for word in rest[1:] if word != "--"))

    def follow(self, entry: Entrypoint, words: Words) -> Entrypoint:
        """Follows a command to its program. PID 1 is the first process that does not replace itself with the next."""
        stays: list[Process] = []
        through: list[StartScript] = []
        for _ in range(_MOST_STEPS):
            name, following = program(words), Words()
            called = operands(words) if name in SHELLS else words
            if name in ("exec", "env", "cross-env") or words[:2] in (("poetry", "run"), ("pipenv", "run")):
                if name == "cross-env":
                    stays.append("program")
                following = operands(words[1:] if name in ("poetry", "pipenv") else words, ("-u",))
            elif name in ("gosu", "su-exec"):
                following = words[2:]
            elif name in _INITS:
                stays.append("init")
                following = operands(words, ("-p", "-e", "-r", "--rewrite"))
            elif (text := inline_script(words)) is not None:
                following = _last_command(text)
                if following[:1] != ("exec",):
                    stays.append("shell")
            elif name in _NODE_MANAGERS or words[:2] == ("bun", "run"):
                stays.append("package manager")
                steps, following = self._package_script(words)
                through += steps
            elif name == "npx" or words[:2] == ("uv", "run"):
                stays.append("package manager")
                command = words[1:] if name == "uv" else words
                following = operands(command, ("-p", "--package", "--with", "--python", "--group"))
            elif called and (script := self._script(called[0])):
                last = self.scripts[script]
                through.append(StartScript(script, ends_in_exec=last[:1] == ("exec",)))
                if not through[-1].ends_in_exec:
                    stays.append("shell")
                following = tuple(w for word in last for w in (called[1:] if word in ("$@", "${@}") else [word]))
            elif called and (name in SHELLS or name.endswith(".sh") or "entrypoint" in name or name[:1] == "$"):
                stays.append("unknown")
            elif name in SHELLS:
                stays.append("shell")
            if not following:
                break
            words = following
        if words in ((), ("exec",)):  # the CMD is the base image's
            words, stays = (), [*stays, "unknown"]
        pid1 = next(iter(stays), "program") if self.stages else None
        runs = short(" ".join(words), 500) or None
        return replace(entry, runs=runs, pid1=pid1, through=tuple(dict.fromkeys(through)))


def _image(stages: list[Stage], follower: _CommandFollower) -> Entrypoint:
    final = stages[-1]
    given = [each for each in (final.entrypoint, final.command) if each and each.words]
    if final.entrypoint and final.entrypoint.form == "shell":  # Docker then ignores CMD
        given = given[:1]
    if not given:
        return Entrypoint(final.file, final.line, "image", "", pid1="unknown", stop_signal=final.stop_signal)
    words = tuple(word for each in given for word in each.argv)
    command = short(" ".join(each.text for each in given), 500)
    entry = Entrypoint(final.file, given[0].line, "image", command, None, given[0].form, stop_signal=final.stop_signal)
    return follower.follow(entry, words if final.entrypoint else (*known_entrypoint(final.image), *words))


def _procfile(path: str, source: SourceText) -> list[Entrypoint]:
    lines = enumerate(source.text.split("\n"), 1)
    found = ((number, re.match(r"\s*([\w-]+):\s*(\S.*)", line)) for number, line in lines)
    return [Entrypoint(path, line, "procfile", scrubbed(m[2].strip()), m[1], "shell") for line, m in found if m]


def _declared(manifest: Manifest) -> Iterator[Entrypoint]:
    for script in manifest.scripts:
        if script.name == "start":
            yield Entrypoint(manifest.file, script.line, "start", scrubbed(script.command), manifest.name, "shell")
    for each in manifest.programs:
        yield Entrypoint(manifest.file, each.line, "program", each.command, each.name)


def _describe(row: Entrypoint) -> str:
    where = place(row.file, row.line)
    if row.kind == "program":
        return f"{where} installs {quoted(row.name or '')} from {quoted(row.command)}."
    if not row.command:
        return f"{where} leaves the command to its base image."
    resolved = f", which runs {quoted(row.runs)}" if row.runs and row.through else ""
    pid1 = {None: "", "unknown": "; PID 1 is not known", "init": "; PID 1 is an init"}
    return f"{where} starts {quoted(row.command)}{resolved}{pid1.get(row.pid1, f'; PID 1 is the {row.pid1}')}."


def _run(view: View) -> Facts[Entrypoint]:
    scripts, packages = view.readings(_PER_FILE), {row.file: row for row in view.rows(manifests.PROBE)}
    rows = [
        _image(stages, _CommandFollower(scripts, packages, folder_of(stages[0].file), stages))
        for stages in dockerfiles.by_file(view.rows(dockerfiles.PROBE))
    ]
    others = [row for found in view.parsed(_procfile) for row in found]
    for row in (*others, *(row for manifest in packages.values() for row in _declared(manifest))):
        follower = _CommandFollower(scripts, packages, folder_of(row.file))
        rows.append(follower.follow(row, ("sh", "-c", row.command)) if row.form else row)
    rows.sort(key=lambda row: prominence(row.file)[0])
    own = in_source(rows)
    kinds = tally(_NOUNS[row.kind] for row in own)
    counts = joined(plural(count, noun, f"{noun}es" if noun.endswith("s") else "") for noun, count in kinds.items())
    rest = f"{len(rows) - len(own):,} in tests, examples and vendored code" if len(own) < len(rows) else ""
    headline = f"Entry points: {'; '.join(filter(None, (counts, rest)))}." if rows else "No entry point is declared."
    return Facts(rows, [headline, *map(_describe, own[:5])])


_INPUTS = Inputs(Select(("Procfile", "Procfile.*")), probes=(manifests.PROBE, dockerfiles.PROBE))
PROBE = Probe("entrypoints", "runtime", _run, Entrypoint, inputs=_INPUTS, per_file=_PER_FILE)
