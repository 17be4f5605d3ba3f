"""What came of running a probe, redacted and ready to be stored."""

from typing import Any, Literal

import msgspec

from codegenie.errors import Exit
from codegenie.gather.contract import Facts, Flag, Gap, Skipped
from codegenie.gather.freshness import Freshness, Stale
from codegenie.secrets.secretscan import RedactedBytes, json_lines

Status = Literal["ok", "skipped", "failed"]

_SHOWN_ROWS, _SHOWN_BYTES = 10, 2000
_GAP_EXITS = {
    "note": Exit.DONE,
    "unchecked": Exit.SOMETHING_LEFT,
    "unreadable": Exit.BAD_INPUT,
    "fault": Exit.OWN_FAULT,
}


class Head(msgspec.Struct, frozen=True):
    """All but the bulk."""

    status: Status
    exit_code: Exit
    reason: str | None = None
    says: list[str] = []
    summary: Any = None
    count: int = 0
    first: list[Any] = []
    flags: list[Flag] = []
    gaps: list[Gap] = []
    freshness: Freshness | None = None


class Outcome(msgspec.Struct, frozen=True):
    head: Head
    rows: RedactedBytes = RedactedBytes(b"")
    attachments: dict[str, RedactedBytes] = {}

    @property
    def lasting(self) -> bool:
        """A failure may not happen again, so it is not cached."""
        return self.head.status != "failed" and self.head.exit_code != Exit.OWN_FAULT


NOT_DEEP = Outcome(Head("skipped", Exit.DONE, "it runs only with --deep"))


def _head(**fields: Any) -> Head:
    return msgspec.json.decode(json_lines([fields]), type=Head)


def _first(rows: bytes) -> list[Any]:
    """As many whole rows as keep repo-context.yaml short."""
    return [msgspec.json.decode(line) for line in rows[:_SHOWN_BYTES].split(b"\n")[:-1][:_SHOWN_ROWS]]


def failed(reason: str, code: Exit) -> Outcome:
    return Outcome(_head(status="failed", exit_code=code, reason=reason))


def of(result: Facts[Any] | Skipped, unread: list[Gap]) -> Outcome:
    """`unread` has the files that the probe's reader failed on."""
    if isinstance(result, Skipped):
        code = max([Exit(result.unchecked), *(_GAP_EXITS[gap.level] for gap in unread)])
        return Outcome(_head(status="skipped", exit_code=code, reason=result.reason, gaps=unread))
    gaps = list(dict.fromkeys([*result.gaps, *unread]))
    rows = json_lines(result.rows)
    left = Exit.SOMETHING_LEFT if result.flags or isinstance(result.freshness, Stale) else Exit.DONE
    head = _head(
        status="ok",
        exit_code=max([left, *(_GAP_EXITS[gap.level] for gap in gaps)]),
        says=list(filter(None, result.says)),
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
    return Outcome(head, rows, attachments)
