"""Makes an order from the flags of `fix`."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from codegenie import config
from codegenie.context.policy import task_name
from codegenie.errors import BadInput
from codegenie.repo.repository import Repo
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits
from codegenie.tasks.contract import Order
from codegenie.tasks.vuln.repair.knowledge import Knowledge

Settings = TypeVar("Settings", config.SandboxSettings, config.FixSettings)


def order_for(
    path: Path, flags: Mapping[str, Any], user: config.UserConfig, knowledge: Knowledge, patch: Path | None = None
) -> Order:
    repo_config, sandbox = config.load_repo(path).excluding(flags["exclude"]), overlay(user.sandbox, flags)
    return Order(
        task=task_name(flags["task"]),
        user=msgspec.structs.replace(user, sandbox=sandbox, fix=overlay(user.fix, flags)),
        repo=Repo.open(path),
        config=repo_config,
        flags=flags,
        sandbox=flags["sandbox"],
        limits=Limits.of(sandbox),
        grants=Grants.parse(sandbox),
        now=datetime.now(UTC),
        patch=patch,
        dry_run=flags["dry_run"],
        knowledge=knowledge,
        closed={},
    )


def overlay(settings: Settings, flags: Mapping[str, Any]) -> Settings:
    """A flag adds to the setting of the same name if that is a list, and otherwise replaces it."""
    given = {
        name: getattr(settings, name) + value if isinstance(value, tuple) else value
        for name in settings.__struct_fields__
        if (value := flags.get(name)) is not None and value is not False
    }
    try:
        return msgspec.convert(msgspec.structs.asdict(settings) | given, type(settings))
    except msgspec.ValidationError as error:
        raise BadInput(f"a flag's value is out of range: {error}") from error
