"""A finished run: its outcomes, flags, headlines and warnings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from codegenie.errors import Exit
from codegenie.gather import freshness
from codegenie.gather.contract import Layer, Probe
from codegenie.gather.outcome import GatherResult, Outcome, Overview, ProbeState
from codegenie.gather.ownership import DATA
from codegenie.gather.records import Flag, Severity
from codegenie.gather.words import listed, plural
from codegenie.repo.paths import prominence, role_of

LAYERS: tuple[Layer, ...] = get_args(Layer)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
HEADLINES = (
    "languages", "frameworks", "workspaces", "toolchain", "tests", "ci", "dockerfiles", "deployment",
    "dependencies", "vulnerabilities", "secrets",
)  # fmt: skip
EVEN_IF_EMPTY = ("languages", "tests", "dependencies", "vulnerabilities", "secrets")


@dataclass(frozen=True)
class FinishedRun:
    probes: Sequence[Probe[Any]]
    outcomes: Mapping[str, Outcome]
    commit: str | None
    files: int
    exclude: Sequence[str]
    cached: set[str]  # the probes that did not have to run
    lasting: bool  # whether the same inputs are sure to give the same result

    @cached_property
    def overviews(self) -> dict[str, Overview]:
        return {probe.name: self.outcomes[probe.name].overview for probe in self.probes}

    @cached_property
    def flags(self) -> list[Flag]:
        """Every probe's flags, the most severe first."""
        found = (flag for overview in self.overviews.values() for flag in overview.flags)
        return sorted(found, key=lambda f: (SEVERITIES.index(f.severity), f.kind, prominence(f.file), f.line or 0))

    @property
    def flag_counts(self) -> dict[str, int]:
        return {severity: sum(flag.severity == severity for flag in self.flags) for severity in SEVERITIES}

    @property
    def unread(self) -> list[str]:
        """The repository's own files that some probe could not cover."""
        gaps = (gap for overview in self.overviews.values() for gap in overview.gaps if gap.level != "note")
        return sorted({gap.file for gap in gaps if role_of(gap.file) == "source"}, key=prominence)

    @property
    def headlines(self) -> list[str]:
        overviews = ((name, self.overviews[name]) for name in HEADLINES if name in self.overviews)
        return [
            overview.sentences[0]
            for name, overview in overviews
            if overview.sentences and (overview.count or name in EVEN_IF_EMPTY)
        ]

    def data_file(self, name: str) -> str | None:
        return f"{DATA}/{name}.jsonl" if self.outcomes[name].rows else None

    def result(self) -> GatherResult:
        states = {
            name: ProbeState(overview.status, name in self.cached, overview.reason, overview.freshness)
            for name, overview in self.overviews.items()
        }
        code = max(overview.exit_code for overview in self.overviews.values())
        return GatherResult(states, self.files, self.flag_counts, self.headlines, list(self._warnings()), Exit(code))

    def _warnings(self) -> Iterator[str]:
        named: set[str] = set()
        for probe in self.probes:
            overview = self.overviews[probe.name]
            if overview.status == "failed":
                yield f"{probe.name} failed: {overview.reason}"
            if overview.status == "skipped" and overview.exit_code:
                yield f"{probe.name} was skipped: {overview.reason}"
            if isinstance(overview.freshness, freshness.Stale):
                yield f"{probe.name} is {freshness.describe(overview.freshness)}"
            serious = [gap for gap in overview.gaps if gap.level in ("unreadable", "fault")]
            named.update(gap.file for gap in serious)
            yield from (f"{probe.name}: {gap.file}: {gap.reason.removeprefix(gap.file + ': ')}" for gap in serious[:5])
            if rest := len(serious[5:]):
                yield f"{probe.name}: {plural(rest, 'more file')} could not be read"
        if partly := [file for file in self.unread if file not in named]:
            yield f"not checked in full: {listed(partly, 5)}; the report's Confidence section says why"
