"""The results of the queries, and how they are printed."""

from typing import Any, Generic, TypeVar

import msgspec

from codegenie.gather.freshness import Fresh, Freshness, NotKnown, Stale, describe, first_stale, why
from codegenie.gather.words import plural
from codegenie.secrets.redact import short

Found = TypeVar("Found")


class Importer(msgspec.Struct, frozen=True):
    file: str
    line: int
    imports: str  # the file or package at that line
    kind: str
    depth: int

    def __str__(self) -> str:
        kind = f" ({self.kind})" if self.kind in ("type", "dynamic") else ""
        return f"{self.file}:{self.line}  {self.imports}{kind}"


class Consumer(msgspec.Struct, frozen=True):
    package: str
    version: str | None
    file: str
    line: int | None
    own: bool  # it is the project, or one of its workspaces
    dev: bool
    depth: int
    path: tuple[str, ...]  # from the project, through this package, to the one that was asked about

    def __str__(self) -> str:
        return f"{self.package}{' (dev)' if self.dev else ''}  {' > '.join(self.path)}  [{self.file}]"


class Reference(msgspec.Struct, frozen=True):
    file: str
    line: int
    definition: bool
    symbol: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f"  defines {self.symbol}" if self.definition else "")


class Test(msgspec.Struct, frozen=True):
    file: str
    line: int
    test: str | None = None  # coverage gives this
    depth: int | None = None  # the import graph gives this

    def __str__(self) -> str:
        distance = f"{self.depth} imports away" if self.depth and self.depth > 1 else ""
        return f"{self.file}:{self.line}  {self.test or distance}".rstrip()


class Passage(msgspec.Struct, frozen=True):
    file: str
    line: int
    source: str
    title: str
    excerpt: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line} ({self.source}) {self.title}: {self.excerpt}"


class Answer(msgspec.Struct, Generic[Found]):
    results: list[Found]
    freshness: Freshness
    method: str
    notes: list[str] = []
    complete: bool = False  # follows from `freshness`; if false, no results does not mean that there are none

    def __post_init__(self) -> None:
        self.complete = isinstance(self.freshness, Fresh)


def with_doubts(answer: Answer[Found], doubts: list[str]) -> Answer[Found]:
    """The answer with a note for each reason why it may lack results. The first reason also makes it stale."""
    if not doubts:
        return answer
    freshness = first_stale(answer.freshness, Stale(NotKnown(doubts[0])))
    return Answer(answer.results, freshness, answer.method, [*answer.notes, *map(_as_note, doubts)])


def _as_note(doubt: str) -> str:
    return f"Not known: {doubt}."


def text(answer: Answer[Any]) -> str:
    state = f"{plural(len(answer.results), 'result')} by {answer.method}; {describe(answer.freshness)}."
    if isinstance(answer.freshness, Stale):
        found = f"Incomplete: {plural(len(answer.results), 'result')}" if answer.results else "Unknown: nothing found"
        state = f"{found} by {answer.method}, but {why(answer.freshness.reason)}."
    lines = [short(str(result), 2000) for result in answer.results]
    said = _as_note(why(answer.freshness.reason)) if isinstance(answer.freshness, Stale) else None
    notes = [note for note in answer.notes if note != said]
    return "\n".join([*lines, *([""] if lines else []), state.replace("`", ""), *notes])
