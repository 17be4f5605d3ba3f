"""Links to release notes, from what a package says of itself. Only a plain web address is passed on."""

import re

_ADDRESS = re.compile(r"https?://[\w.-]+(/[\w./~%+=#?&-]*)?", re.ASCII)
_REPOSITORY = re.compile(r"\b(github|gitlab)\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?(?:[/#?]|$)", re.ASCII)


def plain(url: str) -> str | None:
    return url if _ADDRESS.fullmatch(url) else None


def in_repository(url: str, changelog: str | None = None) -> str | None:
    """The changelog at this path in a repository on GitHub or GitLab, or else the list of its releases."""
    if not (found := _REPOSITORY.search(url)):
        return None
    root = f"https://{found[1]}.com/{found[2]}" + ("/-" if found[1] == "gitlab" else "")
    return plain(f"{root}/blob/HEAD/{changelog}" if changelog else f"{root}/releases")
