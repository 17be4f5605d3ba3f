"""Where each name occurs in the code. Only `query refs` needs it, so `gather` does not pay for it."""

import re
from collections import defaultdict
from typing import NamedTuple

from codegenie.gather.contract import PerFile, Probe, View
from codegenie.gather.freshness import Fresh, uncovered
from codegenie.gather.probes.code import aliases
from codegenie.gather.probes.code.aliases import Alias
from codegenie.gather.probes.code.syntax import CODE
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.repo.paths import role_of


class Names(Record, frozen=True):
    file: str
    lines: dict[str, list[int]]
    aliases: list[Alias]


class _NamesInFile(NamedTuple):
    lines: dict[str, list[int]]
    aliases: list[Alias]


def _read(source: SourceText) -> _NamesInFile:
    """The lines on which each identifier occurs, and the file's aliases. Words in comments and strings do not count."""
    found: dict[str, list[int]] = defaultdict(list)
    for word in re.finditer(rb"(?<![\w$\x80-\xff])[A-Za-z_$\x80-\xff][\w$\x80-\xff]{0,199}+", source.data):
        node = source.tree.descendant_for_byte_range(*word.span())
        if node and "identifier" in node.type:
            lines, line = found[word[0].decode(errors="replace")], node.start_point[0] + 1
            if lines[-1:] != [line]:
                lines.append(line)
    return _NamesInFile(found, aliases.read(source))


_PER_FILE = PerFile(CODE, _NamesInFile, lambda view: _read)


def _run(view: View) -> Facts[Names]:
    rows = [Names(path, *reading) for path, reading in view.readings(_PER_FILE).items()]
    unread = [gap.file for gap in view.gaps if role_of(gap.file) == "source"]
    return Facts(rows, [], freshness=uncovered(unread) if unread else Fresh())


PROBE = Probe("names", "code", _run, Names, per_file=_PER_FILE)
