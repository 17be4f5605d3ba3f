"""What a scan could not check. It is reported, so that unknown never reads as clean."""

import msgspec


class Unchecked(msgspec.Struct, frozen=True):
    file: str
    package: str | None
    reason: str
    unreadable: bool = False
