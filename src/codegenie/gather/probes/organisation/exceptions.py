"""What people have ruled out for a time: tasks that must not be done, and advisories that are ignored."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Literal

from codegenie.config import REPO_CONFIG
from codegenie.gather import authored
from codegenie.gather.authored import Texts
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.records import Facts, Flag, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, plural, quoted, tally

FILES = (".codegenie/exceptions.yaml", ".codegenie/exceptions.yml")

State = Literal["active", "expired", "no-expiry"]


class _ExceptionEntry(authored.AuthoredEntry, frozen=True):
    tasks: Texts
    reason: str
    paths: Texts = ()
    packages: Texts = ()
    owner: str = ""
    approver: str = ""
    expires: date | None = None

    def __post_init__(self) -> None:
        if not self.tasks:
            raise ValueError("`tasks` names no task class")
        authored.globs(self.paths)


class Exemption(Record, frozen=True):
    id: str
    kind: Literal["exception", "ignore"]
    state: State
    reason: str
    file: str
    line: int | None = None
    expires: date | None = None
    tasks: tuple[str, ...] = ()  # the task classes that it forbids
    paths: tuple[str, ...] = ()  # none means all
    packages: tuple[str, ...] = ()
    owner: str | None = None
    approver: str | None = None


def _state(expires: date | None, today: date) -> State:
    if expires is None:
        return "no-expiry"
    return "active" if today < expires else "expired"


def load(path: str, source: SourceText, today: date) -> list[Exemption]:
    """The exceptions in a file. Raises BadInput if any entry is wrong, so that no caller acts on half of the file."""

    def shown(*texts: str) -> tuple[str, ...]:
        return tuple(authored.without_secrets(text, source) for text in texts)

    rows = []
    for line, entry in authored.entries(source, "exceptions", _ExceptionEntry):
        name, reason, owner, approver = shown(entry.id, entry.reason, entry.owner, entry.approver)
        scope = shown(*entry.tasks), shown(*entry.paths), shown(*entry.packages)
        state = _state(entry.expires, today)
        people = owner or None, approver or None
        rows.append(Exemption(name, "exception", state, reason, path, line, entry.expires, *scope, *people))
    return rows


def _ignores(view: View) -> Iterator[Exemption]:
    ignores = view.externals.repo_config.ignore
    text = view.source(REPO_CONFIG).text if ignores and view.has(REPO_CONFIG) else ""
    lines = [n for n, line in enumerate(text.split("\n"), 1) if re.match(r"\s*\[\[\s*ignore\s*\]\]", line)]
    for number, ignore in enumerate(ignores):
        yield Exemption(
            ignore.id,
            "ignore",
            _state(ignore.expires, view.externals.today),
            authored.without_secrets(ignore.reason, SourceText(ignore.reason.encode(), "Text")),
            REPO_CONFIG,
            lines[number] if len(lines) == len(ignores) else None,
            ignore.expires,
            packages=(ignore.package,) if ignore.package else (),
        )


def _describe(row: Exemption) -> str:
    scope = f" for {listed([*row.packages, *row.paths], 3)}" if row.packages or row.paths else ""
    what = f"forbids {listed(row.tasks, 3)}" if row.tasks else "is ignored"
    until = f" until {row.expires}" if row.expires else ", with no expiry"
    return f"{quoted(row.id)} {what}{scope}{until}: {quoted(row.reason)}."


def _run(view: View) -> Facts[Exemption]:
    files = view.parsed(
        lambda path, source: load(path, source, view.externals.today), list(filter(view.has, FILES)), True
    )
    rows = [*(row for found in files for row in found), *_ignores(view)]
    rows.sort(key=lambda row: (row.state != "expired", row.kind, row.expires or date.max))
    flags = []
    for row in rows:
        if row.state == "expired":
            text = f"The {row.kind} {quoted(row.id)} expired on {row.expires}, and no longer applies."
            flags.append(Flag("medium", f"expired-{row.kind}", text, row.file, row.line))
    kinds = tally(row.kind for row in rows)
    headline = f"{plural(kinds.get('exception', 0), 'exception')} and "
    headline += plural(kinds.get("ignore", 0), "ignored advisory", "ignored advisories")
    headline = f"{headline}: {counted(tally(row.state for row in rows))}." if rows else "No exceptions or ignores."
    if view.gaps:
        unread = f"{listed(gap.file for gap in view.gaps)} could not be read."
        headline = f"{unread} Apart from it: {headline}" if rows else unread
    return Facts(rows, [headline, *[_describe(row) for row in rows if row.state != "expired"][:5]], flags=flags)


_INPUTS = Inputs(Select(tuple(f"/{path}" for path in (*FILES, REPO_CONFIG))), externals=("today", "repo_config"))
PROBE = Probe("exceptions", "organisation", _run, Exemption, inputs=_INPUTS)
