"""The list of ecosystems. A new one is a folder beside this file, and an entry here."""

from typing import TYPE_CHECKING, Literal

from codegenie.ecosystems.cargo.ecosystem import CARGO
from codegenie.ecosystems.contract import Ecosystem, Manager
from codegenie.ecosystems.go.ecosystem import GO
from codegenie.ecosystems.javascript.ecosystem import JAVASCRIPT
from codegenie.ecosystems.maven.ecosystem import MAVEN
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.python.ecosystem import PYTHON
from codegenie.errors import BadInput

ECOSYSTEMS = (JAVASCRIPT, PYTHON, GO, MAVEN, CARGO)

ECOSYSTEM_NAMES = tuple(ecosystem.name for ecosystem in ECOSYSTEMS)
MANAGERS = tuple(manager for ecosystem in ECOSYSTEMS for manager in ecosystem.managers)


if TYPE_CHECKING:
    EcosystemName = str
else:
    EcosystemName = Literal[ECOSYSTEM_NAMES]  # so that msgspec refuses any other


def ecosystem_named(name: str) -> Ecosystem:
    for ecosystem in ECOSYSTEMS:
        if ecosystem.name == name:
            return ecosystem
    raise BadInput(f"codegenie does not know the ecosystem {name!r}; it knows {', '.join(ECOSYSTEM_NAMES)}")


def manager_of(inventory: Inventory) -> Manager:
    return next(each for each in ecosystem_named(inventory.ecosystem).managers if each.name == inventory.manager)


def subject_of(ecosystem: str, package: str) -> str:
    """The key under which the ledger keeps what is learned about a package."""
    return f"{ecosystem}/{ecosystem_named(ecosystem).normalise(package)}"
