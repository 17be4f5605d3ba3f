"""Files that a program wrote, which should be made again and not edited."""

import re
from collections.abc import Iterator
from typing import Literal

from codegenie.gather.contract import EVERY_FILE, Inputs, PerFile, Probe, Select, View
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, plural, tally
from codegenie.repo.files import matcher
from codegenie.repo.paths import prominence

Evidence = Literal["header", "gitattributes", "minified", "name"]

_NOTICE = (
    rb"(?im)^[ \t]{0,9}(?://|#|/?\*|<!--|--|;|\"\"\").{0,80}?(?:@generated\b|\bdo not (?:edit|modify)\b"
    rb"|\b(?:file|code) (?:is|was|has been) (?:auto(?:matically)?[- ]?)?generated)"
    rb"|^[ \t]{0,9}(?://|#|/?\*|<!--|--|;|\"\"\")\W{0,9}"
    rb"(?:auto(?:matically)?[- ]?generated|(?:code )?generated (?:by|with|from))\b"
)
_NAMES = re.compile(
    r"(?:\.min\.(?:js|css)|\.(?:[cm]?js|css|ts)\.map|_pb2(?:_grpc)?\.pyi?|\.pb\.(?:go|cc|h)|_pb\.(?:js|d\.ts)"
    r"|\.(?:generated|gen)\.\w+|\.lock|-lock\.(?:json|yaml)|\.snap|/__generated__/.*)$"
)
_IS_SET = {"linguist-generated", "linguist-generated=true"}
_HEAD = 1000


class Generated(Record, frozen=True):
    file: str
    evidence: Evidence
    line: int | None = None


def _read(source: SourceText) -> tuple[Evidence, int | None] | None:
    data = source.unmasked
    head = data[:_HEAD].lower()
    if (b"generated" in head or b"do not " in head) and (notice := re.search(_NOTICE, head)):
        is_prose = source.language in ("Markdown", "reStructuredText") and b"<!--" not in notice[0]
        return None if is_prose else ("header", head.count(b"\n", 0, notice.start()) + 1)
    if len(data) > 2000 and source.language in ("JavaScript", "CSS") and len(data) > 400 * data.count(b"\n"):
        return "minified", None
    return None


_PER_FILE = PerFile(EVERY_FILE, tuple[Evidence, int | None], lambda view: _read)


def _by_attributes(view: View) -> Iterator[str]:
    """The files that a .gitattributes marks as generated."""
    for path, text in view.parsed(lambda path, source: (path, source.text)):
        entries = (line.split() for line in text.split("\n") if "linguist-generated" in line and line[0] != "#")
        if patterns := [words[0] if _IS_SET.intersection(words) else f"!{words[0]}" for words in entries]:
            start, matches = path.removesuffix(".gitattributes"), matcher(patterns, lenient=True)
            yield from (name for name in view.listing if name.startswith(start) and matches(name[len(start) :]))


def _run(view: View) -> Facts[Generated]:
    found = {path: Generated(path, "name") for path in view.listing if _NAMES.search(path)}
    found |= {path: Generated(path, "gitattributes") for path in _by_attributes(view)}
    found |= {path: Generated(path, *reading) for path, reading in view.readings(_PER_FILE).items()}
    rows = sorted(found.values(), key=lambda row: (row.evidence == "name", prominence(row.file)))
    own = [row.file for row in in_source(rows)]
    evidence = counted(tally(row.evidence for row in rows))
    sentences = [
        f"{plural(len(rows), 'generated file')}, known by {evidence}." if rows else "None found.",
        f"Outside tests and examples: {listed(own, 5)}." if own else "",
    ]
    return Facts(rows, sentences)


_INPUTS = Inputs(Select((".gitattributes",)), listing=True)
PROBE = Probe("generated", "code", _run, Generated, inputs=_INPUTS, per_file=_PER_FILE)
