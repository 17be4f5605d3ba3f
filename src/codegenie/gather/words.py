"""Pieces of the sentences that probes write for the report. Text from a repository goes through `quoted`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from codegenie.secrets.redact import short


def quoted(text: str, width: int = 120) -> str:
    """A repository's text as inline code, shortened, and with no backtick of its own."""
    return f"`{short(text, width).replace('`', chr(39)) or ' '}`"


def place(file: str, line: int | None = None) -> str:
    return quoted(f"{file}:{line}" if line else file, 300)


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def joined(parts: Iterable[str], most: int = 6, total: int = 0) -> str:
    """The first `most` parts with commas between, and how many more there are."""
    parts = list(parts)
    more = max(total, len(parts)) - len(parts[:most])
    return ", ".join(parts[:most]) + (f" and {more:,} more" if more else "")


def listed(names: Iterable[str], most: int = 6, total: int = 0) -> str:
    """Like `joined`, for names: each is quoted, and given once."""
    names = list(dict.fromkeys(names))
    return joined(map(quoted, names[:most]), most, max(total, len(names)))


def places(rows: Sequence[Any], most: int) -> str:
    """The file and line of the first rows, and how many more there are."""
    return joined((place(row.file, row.line) for row in rows[:most]), most, len(rows))


def with_details(start: str, details: str) -> str:
    return f"{start}: {details}" if details else start


def tally(names: Iterable[str]) -> dict[str, int]:
    """How often each name occurs, the commonest first."""
    return dict(sorted(Counter(names).items(), key=lambda item: (-item[1], item[0])))


def counted(counts: dict[str, int], most: int = 6) -> str:
    return joined((f"{quoted(name)} ({count:,})" for name, count in list(counts.items())[:most]), most, len(counts))
