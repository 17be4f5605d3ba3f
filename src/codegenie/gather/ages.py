"""What has changed since an index or a coverage report was made."""

import msgspec

from codegenie.gather.snapshot import Snapshot


class Age(msgspec.Struct, frozen=True):
    commits: int
    files: tuple[str, ...]


def of(snapshot: Snapshot, commit: str | None) -> dict[str, Age]:
    return {}
