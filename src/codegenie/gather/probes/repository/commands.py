"""The commands that build, test and start the repository: scripts, and the targets of make, just and the like."""

import re
from collections.abc import Iterator

from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.probes.repository import manifests
from codegenie.gather.probes.runtime.launch import scrubbed
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed, place, plural, quoted
from codegenie.repo.paths import prominence, role_of
from codegenie.secrets.redact import short

_FIRST = ("build", "test", "start", "dev", "lint", "typecheck", "check", "format")
_READERS = {name: read for profile in PROFILES.values() for name, read in profile.command_files.items()}
_TARGET = r"(?m)^@?(\w[\w./-]*)[^:=\n]*:(?![:]?=)([^\n]*)((?:\n[ \t]+[^\n]*)*)"


class Script(Record, frozen=True):
    name: str
    command: str
    file: str
    line: int


def _recipe(text: str) -> str:
    lines = (line.strip().lstrip("@") for line in text.replace("\\\n", " ").split("\n"))
    return short(scrubbed("; ".join(line for line in lines if line and not line.startswith("#"))), 1000)


def _targets(path: str, source: SourceText) -> Iterator[Script]:
    for match in re.finditer(_TARGET, source.text):
        needs = match[2].partition("#")[0].strip()
        if command := _recipe(match[3]) or (needs and "=" not in needs and _recipe(f"(runs {needs})")):
            yield Script(short(match[1]), command, path, source.line_at(match.start()))


def _read(path: str, source: SourceText) -> list[Script]:
    if read := _READERS.get(path.rpartition("/")[2]):
        return [Script(short(each.name), _recipe(each.command), path, each.line) for each in read(source.text)]
    return list(_targets(path, source))


def _run(view: View) -> Facts[Script]:
    declared = view.rows(manifests.PROBE)
    rows = [Script(s.name, short(s.command, 1000), each.file, s.line) for each in declared for s in each.scripts]
    rows += [row for found in view.parsed(_read) for row in found]
    rows.sort(key=lambda row: (prominence(row.file)[:2], _FIRST.index(row.name) if row.name in _FIRST else len(_FIRST)))
    own = in_source(rows)
    main = {row.name: row for row in reversed(own) if row.name in _FIRST[:5]}
    on_install = {each.file: PROFILES[each.ecosystem].install_scripts for each in declared if each.scripts}
    hooks = [row for row in own if row.name in on_install.get(row.file, ())]
    backends = [each.backend for each in declared if each.backend and role_of(each.file) == "source"]
    names = listed([row.name for row in own], 8, len(own))
    sentences = [
        f"{plural(len(own), 'command')}: {names}." if own else "No script or target is defined.",
        *(f"{quoted(r.name)} runs {quoted(r.command)} ({place(r.file, r.line)})." for r in reversed(main.values())),
        f"Built by {listed(backends)}." if backends else "",
        f"Run by an install: {listed([row.command for row in hooks], 3)}." if hooks else "",
    ]
    return Facts(rows, sentences)


_INPUTS = Inputs(Select(("{GNUm,M,m}akefile", "{.j,j,J}ustfile", *_READERS)), probes=(manifests.PROBE,))
PROBE = Probe("commands", "repository", _run, Script, inputs=_INPUTS)
