"""Finds out which flaws a project's code reaches, if the user has govulncheck."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from codegenie.ecosystems.contract import Flaw, Lookups, Reached
from codegenie.ecosystems.model import Inventory

HOW_TO_GET = "put govulncheck on PATH (`go install golang.org/x/vuln/cmd/govulncheck@latest`)"


def program() -> Path | None:
    found = shutil.which("govulncheck")
    return Path(found).resolve() if found else None


def find_calls(lookups: Lookups, inventory: Inventory, flaws: Sequence[Flaw]) -> Reached:
    if checker := program():
        from codegenie.ecosystems.go.govulncheck import analyse  # the sandbox is slow to import

        return analyse(checker, lookups, inventory, flaws)
    return {}
