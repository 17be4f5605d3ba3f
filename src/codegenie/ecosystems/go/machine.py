"""This machine's Go and its settings: what an agent or an image build gets, and what `doctor` checks."""

from codegenie.ecosystems.contract import Checks
from codegenie.ecosystems.go import toolchains
from codegenie.ecosystems.go.settings import GoSettings
from codegenie.sandbox.job import Access


def runtime_access() -> Access:
    usual = next(toolchains.installed(), None)
    return Access(path=[usual.root / "bin"], readable=usual.readable) if usual else Access()


def registry_access() -> Access:
    if not any(toolchains.installed()):
        return Access()
    settings = GoSettings.load()
    return Access(settings.variables(logins=False), readable=settings.folders(), hosts=settings.hosts(storage=False))


def _check_go() -> str:
    """Only Go projects need it, so its absence is no failure."""
    from codegenie.ecosystems.go import calls

    found = ", ".join(each.version for each in toolchains.installed()) or "none; `fix` fetches one where it is needed"
    proxies = GoSettings.load().variables(logins=False)["GOPROXY"]
    checker = "govulncheck is there" if calls.program() else f"to learn which flaws are reached, {calls.HOW_TO_GET}"
    return f"{found}; modules come from {proxies}; {checker}"


TOOLCHAIN_CHECKS: Checks = {"go": _check_go}
REGISTRY_CHECKS: Checks = {}
