"""Finds what a service needs as it runs that a distroless image lacks."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from codegenie.gather.probes.code import dynamic
from codegenie.gather.probes.runtime import subprocesses
from codegenie.gather.probes.runtime.dockerfiles import installed_by
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, program
from codegenie.gather.probes.runtime.trace import Traced
from codegenie.tasks.distroless import system
from codegenie.tasks.distroless.service import TRACE, Service
from codegenie.tasks.distroless.start import Start
from codegenie.tasks.distroless.targets import Runtime
from codegenie.tasks.report import Blocker

_TOOLING = re.compile(
    r"(?:^|/)(?:\.|scripts?/|tools?/|ci/|setup\.py|noxfile|fabfile|tasks\.py|gulpfile|Gruntfile|[^/]*\.config\.)"
)
_ENDINGS = {"python": r"\.py$", "node": r"\.(?:[cm]?[jt]sx?|vue|svelte|astro)$|(?:^|/)bin/[^./]+$"}
_MAKES_LOCALES = re.compile(r"\b(?:locale-gen|localedef|locales-all|musl-locales|language-pack-|reconfigure.* locales)")
_OWN_RUNTIME = re.compile(r"process\.(?:execPath|argv\[0\])|sys\.executable")
_STARTS_PROGRAMS = re.compile(r"child_process|execa|cross-spawn|shelljs|subprocess|\bos\.(?:system|popen|exec)")
_OPENS_A_LIBRARY = re.compile(
    r"\b(?:CDLL|LoadLibrary|find_library|dlopen|ffi\.(?:Dynamic)?Library|koffi\.load)\(\s*[\"'`]([^\"'`]+)[\"'`]"
)
# For each library: how a build has it download, the variables that say where to, and what to do with none.
_DOWNLOADS = {
    "nltk": (r"nltk\.download", ("HOME", "NLTK_DATA"), "give it the folder /usr/share/nltk_data"),
    "Hugging Face": (
        r"\.from_pretrained\([\"'\\]+[\w-]|SentenceTransformer\([\"'\\]+\w"
        r"|(?:hf_hub|snapshot)_download\(|\b(?:hf|huggingface-cli) download",
        ("HOME", "HF_HOME", "HF_HUB_CACHE", "TRANSFORMERS_CACHE", "SENTENCE_TRANSFORMERS_HOME"),
        "set ENV HF_HOME=/models first",
    ),
    "torch": (r"torch\.hub\.load", ("HOME", "TORCH_HOME"), "set ENV TORCH_HOME=/models first"),
    "tiktoken": (
        r"tiktoken\.(?:get_encoding|encoding_for_model)",
        ("TIKTOKEN_CACHE_DIR",),
        "set ENV TIKTOKEN_CACHE_DIR=/models first",
    ),
}
_NAMES_A_FOLDER = re.compile(r" -d |--(?:local-|cache-)?dir\b|(?:download|cache|local)_(?:dir|folder)|\.save\w*\(")
_STARTERS = re.compile(r"node|python[\d.]*|npm|npx|yarn|pnpm|uv|poetry|env|sleep|curl|wget|kill|.*-cli\.js")


def of_dockerfile(service: Service) -> Iterator[Blocker]:
    file = service.file
    for pattern, what in system.BASES.items():
        if re.search(pattern, file.final.image):
            yield Blocker(file.path, file.shipped[0].line, f"{file.final.image} has {what}, which the target lacks.")
    commands = [(step, words) for step, words in file.commands(file.shipped) if program(words) in system.INSTALLERS]
    removed = {word for _, words in commands if {"del", "remove", "purge"} & set(words) for word in words[2:]}
    for step, words in commands:
        virtual = re.search(r" (?:--virtual|-t)[ =](\S+)", " ".join(words))
        for name in map(system.name_of, " ".join(map(service.expand, installed_by(words))).split()):
            if not (system.is_spare(name) or name in removed or (virtual and virtual[1] in removed)):
                cure = "if only the build needs it, install it in an earlier stage"
                yield Blocker(file.path, step.line, f"The target lacks the system package {name}; {cure}.")
    for copy in (copy for copy in file.shipped_copies if copy.target == "/" and "/" in copy.sources):
        yield Blocker(file.path, copy.line, "It copies a whole other image in; copy only the files that are needed.")
    for step in file.steps(file.shipped, "ONBUILD"):
        yield Blocker(file.path, step.line, "This is a base for other images, whose builds need its shell.")
    for variable in file.final.environment:
        if variable.name == "NODE_PATH" and re.search(r"/usr(?:/local)?/lib/node", variable.value or ""):
            reason = "NODE_PATH names globally installed packages, which the target lacks; add them to package.json."
            yield Blocker(file.path, variable.line, reason)
    yield from _of_downloads(service)


def _of_downloads(service: Service) -> Iterator[Blocker]:
    """Data that a library downloads during the build to a place where the new user would not find it."""
    file = service.file
    has_home = service.expand("$HOME") not in ("$HOME", "/root")
    for step in file.steps(file.shipped, "RUN"):
        for library, (pattern, variables, cure) in _DOWNLOADS.items():
            is_placed = any(name in service.variables for name in variables if name != "HOME")
            is_placed |= has_home and "HOME" in variables
            if re.search(pattern, step.script) and not (is_placed or _NAMES_A_FOLDER.search(step.script)):
                reason = f"{library} keeps what it downloads here in a folder that is not carried; {cure}."
                yield Blocker(file.path, step.line, reason)


def of_packages(service: Service, runtime: Runtime, start: Start) -> Iterator[Blocker]:
    linked = system.LINKED if runtime == "python" else system.LINKED_BY_NODE
    manifests = service.manifests(runtime, start.workdir)
    asked = [(row.file, each.line, each.name) for row in manifests for each in row.requires if each.kind == "prod"]
    if runtime == "python":
        asked += [(service.file.path, line, name) for line, name in service.pip_installs()]
    texts = (service.text(file) for file in {file for file, _, name in asked if name.startswith("psycopg")})
    has_libpq = any(re.search(r"psycopg\b.*binary", text) for text in texts)  # a manifest's row has no extras
    for file, line, name in asked:
        if name in linked and not (name == "psycopg" and has_libpq):
            what, *cure = linked[name].split("; ")
            problem = f"{name} needs {what} as it runs, which the target lacks"
            yield Blocker(file, line, "; ".join([problem, *cure]) + ".")


def may_run(service: Service, runtime: Runtime, entries: list[list[str]]) -> list[str]:
    """The files that the commands with these entry files may load.

    Where one has no known entry, or modules are loaded by a computed name, that is any file but the project's tooling.
    """
    found = service.reached([path for each in entries for path in each])
    is_open = not all(entries) or any(
        row.file in found and row.kind == "computed-import" for row in service.context.rows(dynamic.PROBE)
    )
    is_open |= runtime == "python" and any(posixpath.basename(path) == "manage.py" for path in service.copied)
    if is_open:
        found |= {path for path in service.copied if not _TOOLING.search(service.local(path))}
    return sorted(path for path in found if re.search(_ENDINGS[runtime], path))


def of_code(service: Service, runtime: Runtime, code: list[str]) -> tuple[list[Blocker], list[str]]:
    """A blocker for each call in `code` that starts another program, and a note for each in a file that may not run."""
    context, running, blockers, notes = service.context, set(code), list[Blocker](), []
    for call in context.rows(subprocesses.PROBE):
        is_shipped = call.file in running or call.file in service.copied
        if call.file.endswith(".py") != (runtime == "python") or not is_shipped:
            continue
        written = " ".join(context.source(call.file).text.split("\n")[call.line - 1 : call.line + 1])
        own_name = r"python3?" if runtime == "python" else "node"
        is_own = re.fullmatch(own_name, call.program) if call.program else _OWN_RUNTIME.search(written)
        if is_own and not call.shell:
            continue
        what = "a shell" if call.shell else call.program or "a program whose name is computed"
        if call.file in running:
            reason = f"{call.through} starts {what}, and the target has only {runtime}; do that work in {runtime}."
            blockers.append(Blocker(call.file, call.line, reason))
        elif not _TOOLING.search(service.local(call.file)):
            notes.append(f"{call.file}:{call.line} starts {what}. The service was not seen to load that file.")
    for head in (context.overview(probe) for probe in (subprocesses.PROBE, dynamic.PROBE)):
        if head.status == "failed":
            reason = f"The code could not be searched for uses of a shell: {head.reason}."
            blockers.append(Blocker(service.file.path, service.file.final.line, reason))
        for gap in head.gaps:
            if gap.file in running and (first := next(_matches(service, gap.file, _STARTS_PROGRAMS), None)):
                reason = f"It seems to start programs, and could not be searched for them, as {gap.reason}."
                blockers.append(Blocker(gap.file, first[0], reason))
    return blockers, notes


def _matches(service: Service, file: str, pattern: str | re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match in a file, with its line."""
    for match in re.finditer(pattern, text := service.text(file)):
        yield text.count("\n", 0, match.start()) + 1, match


def _at_first_matches(service: Service, files: list[str], pattern: str, reason: str) -> Iterator[Blocker]:
    for file in files:
        if first := next(_matches(service, file, pattern), None):
            yield Blocker(file, first[0], reason)


def of_libraries(service: Service, code: list[str]) -> Iterator[Blocker]:
    """The system's libraries that the code opens by name."""
    reason = "GeoDjango opens the system's GDAL and GEOS, which the target lacks."
    yield from _at_first_matches(service, code, r"django\.contrib\.gis\b", reason)
    own = {posixpath.basename(path) for path in service.copied}
    for file in code:
        for line, match in _matches(service, file, _OPENS_A_LIBRARY):
            name = posixpath.basename(match[1])
            if re.match(r"[^/]*$|/(?:usr|lib)", match[1]) and not (system.C_LIBRARY.fullmatch(name) or name in own):
                reason = f"It opens the system's library {name}, which the target lacks; ship it with the service."
                yield Blocker(file, line, reason)


def of_locales(service: Service, code: list[str]) -> Iterator[Blocker]:
    """The locales that a Python service takes from the system. Node has its own."""
    file = service.file
    steps = (step for step in file.steps(file.shipped, "RUN") if _MAKES_LOCALES.search(step.script))
    if not (step := next(steps, None)):
        return
    cure = "use C.UTF-8, and a library such as Babel for other formats"
    reason = f"It sets a locale, and the target lacks those that the build installs; {cure}."
    yield from _at_first_matches(service, code, r"\bsetlocale\(", reason)
    for name, value in service.variables.items():
        if re.fullmatch(r"LANG|LC_\w+", name) and re.match(r"[a-z]{2,3}_", value):
            yield Blocker(file.path, step.line, f"{name} is {value}, and the target lacks that locale; {cure}.")
            return


def of_script_variables(service: Service, start: Start, code: list[str]) -> Iterator[Blocker]:
    """The variables that a package manager gave to the start script."""
    for file in code:
        for line, match in _matches(service, file, r"\bnpm_(?:package_\w+|lifecycle_event)"):
            if match[0] not in service.variables and match[0] not in start.env:
                reason = f"It reads {match[0]}, which {start.runner} will no longer set; set it with ENV."
                yield Blocker(file, line, reason)


def of_trace(service: Service, trace: Sequence[tuple[int, Traced]]) -> Iterator[Blocker]:
    """The programs that the service was seen to start.

    A scenario is itself run by a shell, and may call the service from outside, so those programs do not count.
    """
    scenarios = {each.name: each.command for each in service.context.gathering.externals.repo_config.gather.scenarios}
    own = {row.scenario for _, row in trace if row.did == "read" and row.target in service.copied}
    for line, row in trace:
        name, command = program([row.target]), scenarios.get(row.scenario)
        if row.did != "executed" or row.scenario not in own or command is None:
            continue
        is_installed = "node_modules/" in row.target or "venv/" in row.target
        if not (name in SHELLS or _STARTERS.fullmatch(name) or name in command or is_installed):
            reason = f"In the scenario {row.scenario}, the service ran {row.target}, which the target lacks."
            yield Blocker(TRACE, line, reason)
