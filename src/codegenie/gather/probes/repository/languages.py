"""How many files and lines each language has."""

from collections import Counter
from itertools import filterfalse

from codegenie.gather.contract import EVERY_FILE, Inputs, PerFile, Probe, View
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, plural
from codegenie.repo.paths import PARSED, PROGRAMMING, language_of, role_of


class Language(Record, frozen=True):
    name: str
    files: int
    lines: int
    source_lines: int  # those outside tests, examples and vendored code
    parsed: bool = False  # the code probes have a grammar for it


def _count_lines(source: SourceText) -> int:
    data = source.unmasked
    if not (data and source.language):
        return 0
    return data.count(b"\n") if data.endswith(b"\n") else data.count(b"\n") + 1


_PER_FILE = PerFile(EVERY_FILE, int, lambda view: _count_lines)


def _run(view: View) -> Facts[Language]:
    languages = {path: language_of(path) for path in filterfalse(view.links.__contains__, view.listing)}
    files = Counter(languages.values())
    lines: Counter[str] = Counter()
    own: Counter[str] = Counter()
    for path, count in view.readings(_PER_FILE).items():
        lines[language := languages[path]] += count
        if role_of(path) == "source":
            own[language] += count
    names = sorted(filter(None, files), key=lambda name: (name not in PROGRAMMING, -own[name], -lines[name], name))
    rows = [Language(name, files[name], lines[name], own[name], name in PARSED) for name in names]
    code = [row for row in rows if row.name in PROGRAMMING]
    main = [row for row in code if row.lines * 100 >= sum(each.lines for each in code)] or code
    sentences = [
        f"Written in {_shares(main, 4)}." if code else "No source code in a known language.",
        f"Also {_shares(rest, 5)}." if (rest := [row for row in rows if row not in main]) else "",
    ]
    return Facts(rows, sentences, gaps=view.unlisted)


def _shares(rows: list[Language], most: int) -> str:
    return joined((f"{row.name} ({plural(row.lines, 'line')} in {plural(row.files, 'file')})" for row in rows), most)


PROBE = Probe("languages", "repository", _run, Language, inputs=Inputs(listing=True), per_file=_PER_FILE)
