"""The order of versions in Semantic Versioning, which npm, Go and Cargo share. Each spells versions its own way."""

Labels = tuple[tuple[bool, int, str], ...]
Key = tuple[int, int, int, bool, Labels]
"""The three numbers, whether it is no pre-release, and a pre-release's labels."""

NO_VERSION: Key = (-1, 0, 0, False, ())
"""Comes before every version."""


def labels(prerelease: str | None) -> Labels:
    """Numbers are compared as numbers, and come before words."""
    parts = prerelease.split(".") if prerelease else []
    return tuple((False, int(part), "") if part.isdigit() else (True, 0, part) for part in parts)


def key_of(major: str, minor: str | None, patch: str | None, prerelease: str | None) -> Key:
    return int(major), int(minor or 0), int(patch or 0), not prerelease, labels(prerelease)


def caret_line(key: Key) -> tuple[int, ...]:
    """The numbers that compatible releases share: those of 1.x, of 0.2.x, or of 0.0.3 alone."""
    major, minor, patch = key[:3]
    if major:
        return (major,)
    return (0, minor) if minor else (0, 0, patch)
