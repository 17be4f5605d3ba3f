"""What people have written in .codegenie/notes/."""

from codegenie.gather import prose
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.prose import Prose
from codegenie.gather.records import Facts, Gap, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed, plural

FOLDER = ".codegenie/notes"


class Note(Record, frozen=True):
    file: str
    title: str
    lines: int
    headings: tuple[str, ...] = ()


def _read(path: str, source: SourceText) -> Note:
    text = Prose(source)
    name = path.rpartition("/")[2].rpartition(".")[0]
    return Note(path, text.title() or name, len(text.lines) if source.raw else 0, text.outline())


def _run(view: View) -> Facts[Note]:
    visible = [path for path in view.files if not path.rpartition("/")[2].startswith(".")]
    written = {path: path.rpartition(".")[2] in prose.SUFFIXES for path in visible}
    rows = list(view.parsed(_read, [path for path in visible if written[path]], strict=True))
    reason = "only .md, .rst, .adoc and .txt files are read as notes"
    headline = f"{plural(len(rows), 'note')}: {listed(row.title for row in rows)}."
    none = f"No notes in `{FOLDER}/`{' could be read' if visible else ''}."
    return Facts(rows, [headline if rows else none], gaps=[Gap(path, reason) for path in visible if not written[path]])


PROBE = Probe("notes", "organisation", _run, Note, inputs=Inputs(Select((f"/{FOLDER}/**",))))
