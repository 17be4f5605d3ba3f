"""What came of running a probe, redacted and ready to be stored, and what a whole run tells its caller."""

from typing import Any, Literal

import msgspec

from codegenie.errors import Exit
from codegenie.gather.freshness import Freshness, Stale
from codegenie.gather.records import Facts, Flag, Gap, Skipped
from codegenie.secrets.secretscan import RedactedBytes, json_lines

Status = Literal["ok", "skipped", "failed"]

_SHOWN_ROWS, _SHOWN_BYTES = 10, 2000
_GAP_EXITS = {
    "note": Exit.DONE,
    "unchecked": Exit.SOMETHING_LEFT,
    "unreadable": Exit.BAD_INPUT,
    "fault": Exit.OWN_FAULT,
}


class Overview(msgspec.Struct, frozen=True):
    """An outcome without its rows and attachments: what the report and repo-context.yaml show."""

    status: Status
    exit_code: Exit
    reason: str | None = None
    sentences: list[str] = []
    summary: Any = None
    count: int = 0
    first: list[Any] = []
    flags: list[Flag] = []
    gaps: list[Gap] = []
    freshness: Freshness | None = None


class Outcome(msgspec.Struct, frozen=True):
    overview: Overview
    rows: RedactedBytes = RedactedBytes(b"")
    attachments: dict[str, RedactedBytes] = {}

    @property
    def lasting(self) -> bool:
        """Whether the outcome may be cached. A failure may not happen again, so it is not."""
        return self.overview.status != "failed" and self.overview.exit_code != Exit.OWN_FAULT


NOT_DEEP = Outcome(Overview("skipped", Exit.DONE, "it runs only with --deep"))


def _overview(**fields: Any) -> Overview:
    """An Overview of these fields, passed through the redactor."""
    return msgspec.json.decode(json_lines([fields]), type=Overview)


def _first(rows: bytes) -> list[Any]:
    """The first rows: as many as keep repo-context.yaml short."""
    return [msgspec.json.decode(line) for line in rows[:_SHOWN_BYTES].split(b"\n")[:-1][:_SHOWN_ROWS]]


def failed(reason: str, code: Exit) -> Outcome:
    return Outcome(_overview(status="failed", exit_code=code, reason=reason))


def of(result: Facts[Any] | Skipped, unread: list[Gap]) -> Outcome:
    """The outcome of a probe's result. `unread` has the files that its view could not read."""
    if isinstance(result, Skipped):
        code = max([Exit.SOMETHING_LEFT if result.unchecked else Exit.DONE, *(_GAP_EXITS[gap.level] for gap in unread)])
        return Outcome(_overview(status="skipped", exit_code=code, reason=result.reason, gaps=unread))
    gaps = list(dict.fromkeys([*result.gaps, *unread]))
    rows = json_lines(result.rows)
    left = Exit.SOMETHING_LEFT if result.flags or isinstance(result.freshness, Stale) else Exit.DONE
    overview = _overview(
        status="ok",
        exit_code=max([left, *(_GAP_EXITS[gap.level] for gap in gaps)]),
        sentences=list(filter(None, result.sentences)),
        summary=result.summary,
        count=len(result.rows),
        first=_first(rows) if result.show_rows else [],
        flags=result.flags,
        gaps=gaps,
        freshness=result.freshness,
    )
    attachments = {
        name: made(rows) if callable(made) else json_lines([made]) for name, made in result.attachments.items()
    }
    return Outcome(overview, rows, attachments)


class ProbeState(msgspec.Struct, frozen=True):
    status: Status
    cached: bool
    reason: str | None
    freshness: Freshness | None


class GatherResult(msgspec.Struct, frozen=True):
    """What `gather` tells its caller. The facts themselves are in the files that it wrote."""

    probes: dict[str, ProbeState]
    files: int
    flags: dict[str, int]  # how many of each severity
    headlines: list[str]
    warnings: list[str]
    exit_code: Exit

    def from_cache(self) -> "GatherResult":
        probes = {name: msgspec.structs.replace(state, cached=True) for name, state in self.probes.items()}
        return msgspec.structs.replace(self, probes=probes)
