"""What a probe returns: rows, sentences for the report, risk flags and gaps."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, cast

import msgspec

from codegenie.gather.freshness import Freshness
from codegenie.repo.paths import role_of

Severity = Literal["high", "medium", "low"]
RowT = TypeVar("RowT")


class Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The base of rows and summaries. A subclass's name and docstring are published in the JSON Schema."""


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


class Facts(msgspec.Struct, Generic[RowT], frozen=True):
    rows: Sequence[RowT]  # the most important first, since repo-context.yaml shows only the first few
    sentences: Sequence[str]  # for the report; the first is the headline, and empty ones are dropped
    summary: Record | None = None
    flags: Sequence[Flag] = ()
    gaps: Sequence[Gap] = ()
    freshness: Freshness | None = None
    attachments: Mapping[str, object] = {}  # by file name: a JSON value, or a function from the stored rows to bytes
    show_rows: bool = True  # whether repo-context.yaml shows the first rows


class Skipped(msgspec.Struct, frozen=True):
    reason: str
    unchecked: bool = False  # there was something to check, so the exit code is 1


def in_source(rows: Iterable[RowT]) -> list[RowT]:
    """The rows whose `file` lies outside tests, examples and vendored code."""
    return [row for row in rows if role_of(cast(Any, row).file) == "source"]
