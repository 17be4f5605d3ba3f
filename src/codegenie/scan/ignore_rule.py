"""One ignore, whichever file states it."""

from datetime import datetime
from typing import NamedTuple, Protocol

from codegenie.config import IgnoreStatus


class Ignorable(Protocol):
    """The parts of a finding that an ignore can select by."""

    @property
    def ecosystem(self) -> str: ...
    @property
    def package(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def names(self) -> set[str]: ...
    @property
    def dev_only(self) -> bool: ...


class IgnoreRule(NamedTuple):
    file: str
    subject: str
    reason: str
    until: datetime | None
    status: IgnoreStatus | None = None

    def expired(self, now: datetime) -> bool:
        return self.until is not None and self.until <= now

    @property
    def expiry_notice(self) -> str:
        assert self.until
        return " ".join(f"{self.file}: the ignore of {self.subject} expired on {self.until.date()}.".split())
