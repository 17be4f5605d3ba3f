"""The flags of `fix`, as one typed value. A fleet's jobs carry it as JSON, so a field keeps its name."""

from typing import TypeVar

import msgspec

from codegenie.advisories.records import Severity
from codegenie.config import FixSettings, SandboxSettings
from codegenie.errors import BadInput

Settings = TypeVar("Settings", SandboxSettings, FixSettings)


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """None stands for a flag that was not given, so that the user's setting or the default applies."""

    task: str
    dry_run: bool = False
    open_pr: bool = False
    exclude: tuple[str, ...] = ()
    test_command: str | None = None
    offline: bool = False

    # The sandbox
    sandbox: str = "bwrap"
    env: tuple[str, ...] = ()
    mounts: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    registry_hosts: tuple[str, ...] = ()
    forward: tuple[str, ...] = ()
    timeout_seconds: float | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None

    # Vulnerable packages
    advisory_paths: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    severity: Severity = Severity.LOW
    known_exploited: bool = False
    min_epss: float | None = None
    fail_on: Severity = Severity.LOW
    production_only: bool = False
    no_imports: bool = False
    as_of: str | None = None
    max_method: str | None = None
    cooldown_days: float | None = None
    engines: str | None = None
    allow_unexercised: bool = False
    allow_untested: bool = False
    require_tests: bool = False
    build_command: str | None = None
    setup_command: str | None = None
    no_install_scripts: bool = False
    search_minutes: float | None = None
    no_derived_repairs: bool = False
    model: str | None = None
    agent_command: str | None = None
    max_cost_usd: float | None = None
    grouping: str | None = None
    max_pull_requests: int | None = None

    # Distroless images
    target: str | None = None
    dockerfiles: tuple[str, ...] = ()
    stage: str | None = None
    builder: str = "buildah"

    def applied_to(self, settings: Settings) -> Settings:
        """A flag adds to the setting of the same name if that is a list, and otherwise replaces it."""
        values = msgspec.structs.asdict(settings)
        for name in values:
            given = getattr(self, name, None)  # not every setting has a flag
            if isinstance(given, tuple):
                values[name] += given
            elif given is not None and given is not False:
                values[name] = given
        try:
            return msgspec.convert(values, type(settings))
        except msgspec.ValidationError as error:
            raise BadInput(f"a flag's value is out of range: {error}") from error
