"""The artifacts that are released together, and that break at run time if their versions drift apart."""

from collections.abc import Collection

from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.model import Pin

_JACKSON = "com.fasterxml.jackson"
BOMS = {
    _JACKSON: "com.fasterxml.jackson:jackson-bom",
    "io.netty": "io.netty:netty-bom",
    "io.grpc": "io.grpc:grpc-bom",
    "org.apache.logging": "org.apache.logging.log4j:log4j-bom",
    "org.eclipse.jetty": "org.eclipse.jetty:jetty-bom",
    "org.glassfish.jersey": "org.glassfish.jersey:jersey-bom",
    "org.springframework": "org.springframework:spring-framework-bom",
    "org.springframework.security": "org.springframework.security:spring-security-bom",
}
# Each artifact of these groups has its own releases, whose numbers sometimes coincide.
_LOOSE = ("org.apache.commons", "org.apache.maven", "org.codehaus.plexus", "org.webjars")


def group_of(name: str) -> str:
    return ".".join(name.partition(":")[0].split(".")[:3])


def family_of(pin: Pin) -> str:
    """Equal for the members of one release. Jackson's patches are made for one module at a time."""
    group = group_of(pin.name)
    if group.startswith(_LOOSE):
        return str(pin)
    return f"{group} {versions.numbers(pin.version)[:2] if group == _JACKSON else pin.version}"


def counterpart(version: str, name: str, listed: Collection[str]) -> str | None:
    """The release of a member that goes with `version` of another."""
    if version in listed:
        return version
    if group_of(name) != _JACKSON:
        return None
    series, key = versions.numbers(version)[:2], versions.key
    near = (each for each in listed if versions.numbers(each)[:2] == series and versions.is_stable(each))
    return max((each for each in near if key(each) <= key(version)), key=key, default=None)
