"""The candidates for a bundle, and those that were chosen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from codegenie.context.bundle.entries import Band
from codegenie.context.bundle.manifest import Budget, Manifest
from codegenie.gather.freshness import Freshness

CutReason = Literal["token budget", "file budget", "limit", "unreadable", "shown elsewhere"]


@dataclass(frozen=True)
class ShownRow:
    line: str
    data: Any


@dataclass(frozen=True)
class ShownFile:
    file: str
    show: Literal["text", "signatures"]
    text: str
    more: int = 0  # definitions that are not shown


@dataclass(frozen=True)
class Candidate:
    """A row or a file that a bundle may show. A file is read only at `load`, which raises BadInput if it cannot be."""

    load: Callable[[], ShownRow | ShownFile]
    file: str = ""


@dataclass(frozen=True, eq=False)
class Section:
    """One entry of a manifest."""

    band: Band
    title: str
    freshness: Freshness
    notes: list[str]
    candidates: list[Candidate]
    limit: int | None


class SectionChoice:
    """What has been chosen of one section. A candidate that is not in `items` or `passed_over` did not fit."""

    def __init__(self, section: Section) -> None:
        self.section, self.shown = section, False
        self.items: list[tuple[int, ShownRow | ShownFile]] = []  # by the candidate's number
        self.passed_over: dict[int, CutReason] = {}

    def show(self) -> None:
        self.shown = True

    def drop_last(self) -> None:
        """Gives up the last item, or the heading once there is none."""
        if self.items:
            self.items.pop()
        else:
            self.shown = False

    @property
    def with_omission_note(self) -> Section:
        """The section, with a note if all of it was cut: a bare heading would say that there is nothing."""
        if self.items or not (count := len(self.section.candidates)):
            return self.section
        return replace(self.section, notes=[*self.section.notes, f"Not shown here: {count} of {count}."])


@dataclass(frozen=True)
class Cut:
    entry: str
    why: CutReason
    count: int  # of rows or files; 0 where only the entry's notes are lost
    first: list[str]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    budget: Budget
    seeds: list[str]
    freshness: Freshness  # of the import graph, by which files are ranked
    chosen: list[SectionChoice]

    @property
    def files(self) -> set[str]:
        return {item.file for each in self.chosen for _, item in each.items if isinstance(item, ShownFile)}

    @property
    def rows(self) -> int:
        return sum(isinstance(item, ShownRow) for each in self.chosen for _, item in each.items)

    def cuts(self) -> list[Cut]:
        found, shown = [], self.files
        for each in self.chosen:
            section, kept = each.section, dict(each.items)
            lost: dict[CutReason, list[str]] = {} if each.shown else {"token budget": []}
            full = section.limit is not None and len(kept) >= section.limit
            for number, candidate in enumerate(section.candidates):
                if number not in kept:
                    why = each.passed_over.get(number, "limit" if full else "token budget")
                    why = "token budget" if why == "shown elsewhere" and candidate.file not in shown else why
                    lost.setdefault(why, []).append(candidate.file)
            found += [Cut(section.title, why, len(files), [*filter(None, files[:3])]) for why, files in lost.items()]
        return found
