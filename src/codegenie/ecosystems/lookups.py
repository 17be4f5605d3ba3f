"""What a scan may ask of the user's registries."""

import os
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from codegenie.config import SandboxSettings

if TYPE_CHECKING:
    from codegenie.sandbox.grants import Grants

_LIST_LIFETIME = timedelta(minutes=10)
"""How long a scan trusts a list of releases that it has fetched."""


class Lookups(msgspec.Struct, frozen=True, dict=True):
    root: Path  # the folder that is scanned
    allowed: SandboxSettings  # the variables, hosts and folders that the user allows besides their own registries
    fresh_since: datetime  # a list of releases that was fetched before this is fetched again
    offline: bool = False

    @cached_property
    def grants(self) -> "Grants":
        from codegenie.sandbox.grants import Grants  # few scans need it, and it is slow to import

        return Grants.parse(self.allowed)

    @classmethod
    def for_scan(
        cls,
        root: Path,
        user: SandboxSettings,
        now: datetime,
        offline: bool,
        env: tuple[str, ...] = (),
        hosts: tuple[str, ...] = (),
    ) -> "Lookups":
        """Leaves out the variables that the user's settings name but are not set, since a scan starts no sandbox."""
        known = tuple(text for text in user.env if "=" in text or text in os.environ)
        allowed = SandboxSettings(env=known + env, registry_hosts=user.registry_hosts + user.allow_hosts + hosts)
        return cls(root.resolve(), allowed, now - _LIST_LIFETIME, offline)
