"""Architecture decision records, in Nygard's, adr-tools' and MADR's forms."""

import re
from collections import defaultdict
from itertools import islice

import msgspec

from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.prose import Prose
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, place, plural, quoted, tally
from codegenie.repo.paths import folder_of, role_of
from codegenie.secrets.redact import short

_KNOWN = "accepted|proposed|rejected|deprecated|super[sc]eded|draft|approved|withdrawn|obsolete|implemented|amended"
_NUMBERED = r"(?i)(?:adr[-_ ]?)?(\d{1,9})(?!\d|-\d\d-\d\d)"
_HEAD_LINES = 60


class Decision(Record, frozen=True):
    file: str
    title: str
    number: int | None = None
    status: str | None = None  # in lower case
    date: str | None = None  # as it is written
    superseded_by: tuple[int, ...] = ()
    supersedes: tuple[int, ...] = ()
    line: int = 1  # of the status


def _fields(prose: Prose) -> dict[str, tuple[int, str]]:
    """A record's status, date and links, with their lines: from front matter, then labelled lines, then sections."""
    names = "status|date|super[sc]edes|super[sc]eded[ _-]by"
    labelled = re.compile(rf"(?i)[\s*_|:>+-]{{0,12}}({names})[*_ ]{{0,40}}[:|][*_]{{0,2}}(.*)")
    body = dict(prose.outside_code())
    found: dict[str, tuple[int, str]] = {}
    for number, line in [*enumerate(prose.lines[: prose.start], 1), *islice(body.items(), _HEAD_LINES)]:
        entries = [(number, line)]
        cells = line.strip().strip("|").split("|")
        is_header = len(cells) > 1 and re.fullmatch(r"[ :|-]*-[ :|-]*", body.get(number + 1, ""))
        # A table's header holds either a label and its value, or labels whose values are in the first row.
        if is_header and not re.match(rf"(?i)[\W_]*(?:{_KNOWN}|\d)", cells[1]):
            values = body.get(number + 2, "").strip().strip("|").split("|")
            entries = [(number + 2, f"{cell.strip()}:{value}") for cell, value in zip(cells, values, strict=False)]
        for at, entry in entries:
            if (match := labelled.match(entry)) and (value := match[2].strip(" \t|\"'").partition("|")[0].strip()):
                found.setdefault(re.sub("[_-]", " ", match[1].lower()).replace("perced", "persed"), (at, value))
    headings = prose.headings()
    for heading, end in zip(headings, [*(each.line for each in headings[1:]), len(prose.lines) + 1], strict=False):
        name, _, value = heading.title.lower().partition(":")
        if name in ("status", "date"):
            lines = [(heading.line, value), *((number, body[number]) for number in range(heading.body, end))]
            if written := [(number, text) for number, text in lines if any(map(str.isalnum, text))]:
                found.setdefault(name, (written[0][0], "\n".join(text for _, text in written)))
    return found


def _numbers(text: str, phrase: str) -> tuple[int, ...]:
    """The first number after each use of the phrase, in a link's text or in its file name."""
    tails = re.findall(rf"(?i){phrase}(.{{0,300}})", text)
    found = (re.search(r"(?:^|[\[(/<#:]|(?i:adr)[-_ ]?)[\s`*]{0,9}(\d{1,9})(?!\d|-\d\d-\d\d)", tail) for tail in tails)
    return tuple(dict.fromkeys(int(match[1]) for match in found if match))


def _read(path: str, source: SourceText) -> Decision | None:
    name, prose = path.rpartition("/")[2], Prose(source)
    fields, title = _fields(prose), prose.title()
    line, status = fields.get("status", (1, ""))
    dated = re.match(r"\d{4}-\d\d-\d\d|\d{8}(?!\d)", name)
    numbered = None if dated else re.match(_NUMBERED, name)
    is_form = re.search(r"(?i)(?:^|^\d+[-_]|adr[-_])(?:template|readme|index)\.|^(?:adr[-_])?template", name)
    if is_form or not (numbered or dated or status):
        return None
    if prefix := re.match(r"(?i)(?:\[?adr[-_ #]{0,2}(\d{1,9})\]?[.:]?|(\d{1,9})(?:[.:]| [-\u2013\u2014])) ", title):
        title = title[prefix.end() :].lstrip(" -\u2013\u2014")
    number = numbered[1] if numbered else prefix and (prefix[1] or prefix[2])
    links = re.sub(r"~~[^~\n]*~~", "", status)
    word = re.match(rf"(?i)[\W_]*({_KNOWN})(?![a-z])", links)
    state = word[1] if word else short(links.partition("\n")[0].strip(" *_`."), 60)
    links += "".join(f"\n{key} {value}" for key, (_, value) in fields.items() if key.startswith("super"))
    replaced = _numbers(links, "(?:super[sc]eded|replaced) by")
    state = "superseded" if replaced or state.lower() == "superceded" else state.lower()
    date = short(fields.get("date", (1, dated[0] if dated else ""))[1].partition("\n")[0].strip(" *_"), 40)
    return Decision(
        path,
        title or name,
        int(number) if number else None,
        state or None,
        date or None,
        replaced,
        _numbers(links, "super[sc]edes"),
        line,
    )


def _linked(rows: list[Decision]) -> list[Decision]:
    """The rows, with `superseded_by` filled in from the newer records. Often only those say it."""
    newer = defaultdict(list)
    for row in rows:
        if row.number is not None and row.status not in ("proposed", "draft", "rejected", "withdrawn"):
            for number in row.supersedes:
                newer[folder_of(row.file), number].append(row.number)
    return [
        msgspec.structs.replace(row, superseded_by=tuple(dict.fromkeys([*row.superseded_by, *later])))
        if row.number is not None and (later := newer[folder_of(row.file), row.number])
        else row
        for row in rows
    ]


def _run(view: View) -> Facts[Decision]:
    rows = _linked(list(filter(None, view.parsed(_read))))
    order = {folder: rank for rank, folder in enumerate(dict.fromkeys(folder_of(row.file) for row in rows))}
    rows.sort(key=lambda row: (row.number or 0, row.date or "", row.file), reverse=True)
    rows.sort(key=lambda row: order[folder_of(row.file)])
    own = [row for row in rows if role_of(row.file) in ("source", "example")]
    if not own:
        return Facts(rows, [f"No architecture decision records{' outside tests and vendored code' if rows else ''}."])
    where = listed((folder_of(row.file) or "." for row in own), 3)
    states = counted(tally(row.status or "no status" for row in own))
    standing = [row for row in own if not row.superseded_by and row.status != "superseded"]
    headline = f"{plural(len(own), 'architecture decision record')} in {where}: {states}."
    return Facts(rows, [headline, *(f"{quoted(row.title)} ({place(row.file)})." for row in standing[:4])])


_FOLDERS = "{adr,adrs,ADR,ADRs,decisions,Decisions,decision-records,decision-log,architecture[_-]decision*}"
_TYPES = "{md,mdx,markdown,rst,adoc}"
FILES = Select((f"{_FOLDERS}/**/*.{_TYPES}", f"{{adr,ADR}}{{[_-],}}[0-9]*.{_TYPES}"))
PROBE = Probe("decisions", "organisation", _run, Decision, inputs=Inputs(FILES))
