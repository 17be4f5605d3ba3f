"""What a bundle could hold, and what it does."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from codegenie.context.bundle.entries import Band
from codegenie.context.bundle.manifest import Budget, Manifest
from codegenie.gather.freshness import Freshness

Why = Literal["token budget", "file budget", "limit", "unreadable", "shown elsewhere"]


@dataclass(frozen=True)
class Row:
    line: str
    data: Any


@dataclass(frozen=True)
class File:
    file: str
    show: Literal["text", "signatures"]
    text: str
    more: int = 0  # definitions that are not shown


@dataclass(frozen=True)
class Candidate:
    """A file is read only when its turn comes. `load` raises BadInput if it cannot be."""

    load: Callable[[], Row | File]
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


@dataclass
class Chosen:
    """Of one section. What is not in `items` or `passed` did not fit."""

    section: Section
    shown: bool = False
    items: list[tuple[int, Row | File]] = field(default_factory=list)  # by the candidate's number
    passed: dict[int, Why] = field(default_factory=dict)

    @property
    def headed(self) -> Section:
        """A heading with nothing under it would say that there is nothing."""
        if self.items or not (count := len(self.section.candidates)):
            return self.section
        return replace(self.section, notes=[*self.section.notes, f"Not shown here: {count} of {count}."])


@dataclass(frozen=True)
class Cut:
    entry: str
    why: Why
    count: int  # of rows or files; 0 where only the entry's notes are lost
    first: list[str]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    budget: Budget
    seeds: list[str]
    freshness: Freshness  # of the import graph, by which files are ranked
    chosen: list[Chosen]

    @property
    def files(self) -> set[str]:
        return {item.file for each in self.chosen for _, item in each.items if isinstance(item, File)}

    @property
    def rows(self) -> int:
        return sum(isinstance(item, Row) for each in self.chosen for _, item in each.items)

    def cuts(self) -> list[Cut]:
        found, shown = [], self.files
        for each in self.chosen:
            section, kept = each.section, dict(each.items)
            lost: dict[Why, list[str]] = {} if each.shown else {"token budget": []}
            full = section.limit is not None and len(kept) >= section.limit
            for number, candidate in enumerate(section.candidates):
                if number not in kept:
                    why = each.passed.get(number, "limit" if full else "token budget")
                    why = "token budget" if why == "shown elsewhere" and candidate.file not in shown else why
                    lost.setdefault(why, []).append(candidate.file)
            found += [Cut(section.title, why, len(files), [*filter(None, files[:3])]) for why, files in lost.items()]
        return found
