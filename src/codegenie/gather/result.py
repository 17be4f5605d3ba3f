"""What `gather` tells its caller. The facts themselves are in the files that it wrote."""

import msgspec

from codegenie.errors import Exit
from codegenie.gather.freshness import Freshness
from codegenie.gather.outcome import Status


class ProbeState(msgspec.Struct, frozen=True):
    status: Status
    cached: bool
    reason: str | None
    freshness: Freshness | None


class GatherResult(msgspec.Struct, frozen=True):
    probes: dict[str, ProbeState]
    files: int
    flags: dict[str, int]  # how many of each severity
    headlines: list[str]
    warnings: list[str]
    exit_code: Exit

    def from_cache(self) -> "GatherResult":
        probes = {name: msgspec.structs.replace(state, cached=True) for name, state in self.probes.items()}
        return msgspec.structs.replace(self, probes=probes)
