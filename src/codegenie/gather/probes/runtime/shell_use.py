"""Where images, start scripts and deployments need a shell. Program source is not looked at."""

from collections.abc import Iterator
from typing import Literal

from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.probes.repository import deployment
from codegenie.gather.probes.runtime import dockerfiles, entrypoints
from codegenie.gather.probes.runtime.launch import Invocation
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, features, inline_script, program
from codegenie.gather.records import Facts, Record
from codegenie.gather.words import place, plural, quoted
from codegenie.repo.paths import prominence
from codegenie.secrets.redact import short

When = Literal["run", "final stage", "build stage"]
_ORDER: tuple[When, ...] = ("run", "final stage", "build stage")


class ShellUse(Record, frozen=True):
    file: str
    line: int
    when: When  # as the service runs, or as one of its stages is built
    where: str  # an instruction, a field or a kind of script
    command: str  # for a RUN, the programs that it starts
    needs: tuple[str, ...] = ()  # what in a command only a shell can do; not given for a RUN or a script file


def _invoked(file: str, where: str, call: Invocation | None) -> Iterator[ShellUse]:
    argv = call.argv if call else ()
    # The shell may follow a wrapper such as tini.
    at = next((at for at, word in enumerate(argv) if program([word]) in SHELLS), None)
    if call and at is not None:
        text = inline_script(argv[at:])
        if text is not None or at == 0 or argv[at - 1] == "--" or argv[at].startswith("/"):
            yield ShellUse(file, call.line, "run", where, short(text or call.text), features(text or ""))


def _in_stage(stage: dockerfiles.Stage) -> Iterator[ShellUse]:
    if stage.final:
        yield from _invoked(stage.file, "ENTRYPOINT", stage.entrypoint)
        if not (stage.entrypoint and stage.entrypoint.form == "shell"):
            yield from _invoked(stage.file, "CMD", stage.command)
        yield from _invoked(stage.file, "HEALTHCHECK", stage.healthcheck)
    for run in stage.runs:
        if run.shell or SHELLS.intersection(run.programs):
            when: When = "final stage" if stage.shipped else "build stage"
            yield ShellUse(stage.file, run.line, when, "RUN", short(", ".join(run.programs)))


def _in_entrypoint(entry: entrypoints.Entrypoint) -> Iterator[ShellUse]:
    if entry.kind in ("start", "procfile") and (needs := features(entry.command)):
        where = "start script" if entry.kind == "start" else "Procfile"
        yield ShellUse(entry.file, entry.line, "run", where, short(entry.command), needs)
    for step in entry.through:
        if step.command is None:
            yield ShellUse(entry.file, entry.line, "run", "shell script", step.file)
        elif needs := features(step.command):
            yield ShellUse(step.file, step.line or 1, "run", "start script", short(step.command), needs)
    if entry.runs and program(words := entry.runs.split()).endswith(".sh"):  # one that is not in the repository
        yield ShellUse(entry.file, entry.line, "run", "shell script", words[0])


def _run(view: View) -> Facts[ShellUse]:
    found = [use for stage in view.rows(dockerfiles.PROBE) for use in _in_stage(stage)]
    found += (use for entry in view.rows(entrypoints.PROBE) for use in _in_entrypoint(entry))
    for unit in view.rows(deployment.PROBE):
        found += (use for where, call in unit.commands.items() for use in _invoked(unit.file, where, call))
    rows = list(dict.fromkeys(found))
    rows.sort(key=lambda row: (prominence(row.file)[0], _ORDER.index(row.when), prominence(row.file), row.line))
    if not rows:
        return Facts(rows, ["No Dockerfile, start script or deployment is seen to need a shell."])
    running, final, build = ([row for row in rows if row.when == when] for when in _ORDER)
    headline = f"A shell is needed at run time in {plural(len(running), 'place')}"
    if final or build:
        headline += f", and by {plural(len(final), 'RUN step')} in final stages and {len(build):,} in build stages"
    each = (f"{place(row.file, row.line)}: {row.where} {quoted(row.command, 80)}." for row in running[:5])
    return Facts(rows, [f"{headline}.", *each])


_INPUTS = Inputs(probes=(dockerfiles.PROBE, entrypoints.PROBE, deployment.PROBE))
PROBE = Probe("shell_use", "runtime", _run, ShellUse, inputs=_INPUTS)
