"""What `doctor` says of this machine's JDKs and Maven. Agents and image builds are given nothing for Java."""

from codegenie.ecosystems.contract import Checks
from codegenie.sandbox.job import Access


def runtime_access() -> Access:
    return Access()


def registry_access() -> Access:
    return Access()


def _check_java() -> str:
    from codegenie.ecosystems.maven import installed_jdks, settings, toolchain  # slow to import

    found = ", ".join(dict.fromkeys(jdk.version for jdk in installed_jdks.installed()))
    jdks = f"JDK {found}" if found else "no JDK"
    maven = f"Maven {toolchain.maven_version(home)}" if (home := settings.maven_home()) else "no Maven"
    fetched = "" if found and home else " (`fix` fetches what a project needs)"
    places = ", ".join(remote.url for remote in settings.MavenSettings.load().remotes()[0])
    return f"{jdks}, {maven}{fetched}; artifacts come from {places or 'no repository'}"


TOOLCHAIN_CHECKS: Checks = {"java": _check_java}
REGISTRY_CHECKS: Checks = {}
