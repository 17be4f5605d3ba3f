"""What a probe is: the inputs that it declares, and the facts that it gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import msgspec

from codegenie.gather.freshness import Freshness

if TYPE_CHECKING:
    from codegenie.gather.source import Source
    from codegenie.gather.view import View

Layer = Literal["repository", "code", "runtime", "organisation", "operations", "scans"]
Severity = Literal["high", "medium", "low"]
Row = TypeVar("Row")
Reading = TypeVar("Reading")


class Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The base of rows and summaries."""


class Flag(Record, frozen=True):
    """A fact that someone may need to act on."""

    severity: Severity
    kind: str
    text: str
    file: str
    line: int | None = None


class Gap(Record, frozen=True):
    """Something that a probe could not read. The level sets the exit code: 0, 1, 2 and 5 in this order."""

    file: str
    reason: str
    level: Literal["note", "unchecked", "unreadable", "fault"] = "note"


class Select(msgspec.Struct, frozen=True):
    """Files, by language or by pattern. A pattern matches the end of a path, or all of it if it starts with `/`."""

    patterns: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    links: bool = False  # an Each reads links too, and not only their targets


EVERY_FILE = Select(("*",))


class Inputs(msgspec.Struct, frozen=True):
    """They make the cache key, and a View offers nothing else."""

    files: Select = Select()
    listing: bool = False  # the path of every file
    probes: "tuple[Probe[Any], ...]" = ()
    tokens: tuple[str, ...] = ()
    only_with: tuple[str, ...] = ()  # while all of these tokens are empty it has no files, so no edit runs it again


class Each(msgspec.Struct, Generic[Reading], frozen=True):
    """Work on one file at a time, cached by the file's content. `reader` is called once in each worker.

    What it returns gives None for a file with nothing to say, and raises BadInput for one that it cannot read.
    """

    files: Select
    shape: type[Reading]
    reader: "Callable[[View], Callable[[Source], Reading | None]]"
    inputs: Inputs = Inputs()  # the reader's own, such as a file of rules
    needs: str = ""  # if set, a repository with none of the files skips the probe for want of this


class Facts(msgspec.Struct, Generic[Row], frozen=True):
    rows: Sequence[Row]  # the most telling first: only those stand in repo-context.yaml
    says: Sequence[str]  # sentences for the report, built with `words`; the first is the headline
    summary: Record | None = None
    flags: Sequence[Flag] = ()
    gaps: Sequence[Gap] = ()
    freshness: Freshness | None = None
    attachments: Mapping[str, object] = msgspec.field(default_factory=dict)
    """By file name: JSON, or a function of the stored rows."""
    show_rows: bool = True  # whether the first stand in repo-context.yaml


class Skipped(msgspec.Struct, frozen=True):
    reason: str
    unchecked: bool = False  # there was something to check, so the exit code is 1


class Probe(msgspec.Struct, Generic[Row], frozen=True, eq=False):
    name: str
    layer: Layer
    run: "Callable[[View], Facts[Row] | Skipped]"
    row: type[Row]
    summary: type[Record] | None = None
    inputs: Inputs = Inputs()
    each: Each[Any] | None = None
    deep: bool = False  # it starts a program, so it runs only with --deep
