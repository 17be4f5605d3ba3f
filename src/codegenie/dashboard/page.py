"""What a page is given, and what it gives back. No page reads more than a bounded number of events."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from codegenie.dashboard.audit import Auditor
from codegenie.ledger.events import Ledger
from codegenie.ledger.store import Store

ROWS = 50


class NotFound(Exception):
    pass


@dataclass(frozen=True)
class PageRequest:
    ledger: Ledger
    store: Store
    query: Mapping[str, str]
    auditor: Auditor
    bench_root: Path | None

    def number(self, name: str) -> int | None:
        """A parameter of the query, if it is a whole number that SQLite can hold."""
        text = self.query.get(name, "")
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None

    def stored(self, digest: str | None) -> Any:
        """The JSON that the store holds under a digest, or None once it has left the store."""
        data = self.store.get(digest or "")
        return msgspec.json.decode(data) if data else None


class Page(NamedTuple):
    template: str
    title: str
    values: Mapping[str, Any]
