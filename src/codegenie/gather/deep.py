"""What the probes of --deep depend on beyond the repository's files."""

from dataclasses import dataclass

import msgspec

from codegenie import config
from codegenie.gather.snapshot import Snapshot


@dataclass(frozen=True)
class Options:
    sandbox: str = "bwrap"
    image: str | None = None


class Deep(msgspec.Struct, frozen=True):
    sandbox: str


def of(snapshot: Snapshot, user: config.UserConfig, options: Options) -> Deep:
    return Deep(options.sandbox)
