"""Judges environment markers on a sample of machines. A set of machines is a bit mask."""

from functools import lru_cache

from codegenie.ecosystems.python import pep440

PYTHONS = ("2.7", *(f"3.{minor}" for minor in range(5, 17)))
_PLATFORMS = (
    ("linux", "Linux", "posix", "x86_64"),
    ("linux", "Linux", "posix", "aarch64"),
    ("darwin", "Darwin", "posix", "arm64"),
    ("win32", "Windows", "nt", "AMD64"),
)
_FIELDS = ("sys_platform", "platform_system", "os_name", "platform_machine")
_MACHINES = [
    dict(zip(_FIELDS, platform, strict=True))
    | dict.fromkeys(("python_full_version", "implementation_version"), f"{python}.99")
    | {"python_version": python, "implementation_name": "cpython", "platform_python_implementation": "CPython"}
    for python in PYTHONS
    for platform in _PLATFORMS
]

ANYWHERE = (1 << len(_MACHINES)) - 1
LINUX = sum(1 << number for number, machine in enumerate(_MACHINES) if machine["sys_platform"] == "linux")


@lru_cache(maxsize=1 << 12)
def where(marker: str, extras: frozenset[str] = frozenset()) -> int:
    """The machines on which a marker holds. One that cannot be judged holds everywhere."""
    if not 0 < len(marker) < 20_000:
        return ANYWHERE
    from packaging.markers import Marker  # slow to import, and many projects have no marker

    try:
        parsed = Marker(marker)
        asked = sorted({"", *extras}) if "extra" in marker else [""]
        return sum(
            1 << number
            for number, machine in enumerate(_MACHINES)
            if any(parsed.evaluate(machine | {"extra": extra}) for extra in asked)
        )
    except (ValueError, KeyError, RecursionError):
        return ANYWHERE


@lru_cache(maxsize=1 << 10)
def with_python(spec: str) -> int:
    """The machines whose Python is in this range, for some patch release."""
    corners = [version for version in pep440.corners(spec) if pep440.accepts(spec, version)]
    minors = {python for python in PYTHONS if pep440.accepts(spec, f"{python}.99")}
    minors |= {".".join(version.split(".")[:2]) for version in corners}
    return sum(1 << number for number, machine in enumerate(_MACHINES) if machine["python_version"] in minors)


def linux(python: str) -> int:
    """The one machine that runs this minor version on x86-64 Linux."""
    return 1 << PYTHONS.index(python) * len(_PLATFORMS)


def oldest_python(machines: int) -> str | None:
    return _MACHINES[(machines & -machines).bit_length() - 1]["python_version"] if machines else None


@lru_cache(maxsize=1 << 10)
def absent_pythons(machines: int) -> tuple[str, ...]:
    """The minor versions that none of these machines has."""
    return tuple(python for python in PYTHONS if not machines & with_python(f"=={python}.*"))


def each(machines: int) -> list[int]:
    """Each machine of a set, as a set of its own."""
    return [1 << number for number in range(len(_MACHINES)) if machines >> number & 1]
