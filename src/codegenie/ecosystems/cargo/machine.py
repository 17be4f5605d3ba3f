"""What `doctor` checks of this machine's Rust. No agent repairs Rust code, so an agent is given nothing of it."""

import shutil

from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE
from codegenie.ecosystems.cargo.settings import CargoSettings
from codegenie.ecosystems.cargo.toolchains import Toolchain
from codegenie.ecosystems.contract import Checks
from codegenie.errors import UserError
from codegenie.sandbox.job import Access
from codegenie.sandbox.network import without_login


def runtime_access() -> Access:
    return Access()


def registry_access() -> Access:
    return Access()


def _check_rust() -> str:
    """Only a Cargo project needs any of this, so a problem is described and fails nothing."""
    try:
        if not shutil.which("rustc"):
            return "none on PATH; `fix` fetches the one that a project needs"
        crates = f"crates come from {without_login(CargoSettings.load().index_for(DEFAULT_SOURCE))}"
        toolchain = Toolchain.find()
    except UserError as error:
        return f"not ready for Cargo projects: {error}"
    linker = "" if shutil.which("cc") else "; it needs a C compiler to link, and there is no `cc` on PATH"
    return f"Rust {toolchain.version} at {toolchain.prefix}; {crates}{linker}"


TOOLCHAIN_CHECKS: Checks = {"rust": _check_rust}
REGISTRY_CHECKS: Checks = {}
