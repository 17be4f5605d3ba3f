"""Sends a lockfile's downloads to places that the sandbox can reach: the user's registry, and our copies of commits.

The lockfile is changed only while the manager reads it. Its hashes still decide what is installed.
"""

import base64
import re
from collections.abc import Iterable, Mapping

from codegenie.ecosystems import gitdeps
from codegenie.ecosystems.gitdeps import GitDependency
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.source import Download, ProjectFiles
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.project import WorkArea

_URL = re.compile(r"""https?://[^\s"'#,}]+""")
_HASH = re.compile(r"(sha1-[\w+/]{27}=|sha256-[\w+/]{43}=|sha384-[\w+/]{64}|sha512-[\w+/]{86}==)(\?\S*)?", re.ASCII)
_HEX_HASH = re.compile(r"(sha1|sha256|sha512)-([0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128})")
_SHORTHANDS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_FORGE_ARCHIVE = re.compile(r"https://codeload\.(github\.com/[^/]+/[^/]+)/tar\.gz/([0-9a-f]{40})")
_COMMIT = re.compile(r"(\S+)#(?:commit=)?([0-9a-f]{40})")


def mirrored(downloads: Iterable[Download], registry: NpmRegistry) -> dict[str, str]:
    """The user's own URL for each download from a host that is not theirs, if a hash says what it must hold."""
    return {
        each.url: registry.archive_url(each.pin)
        for each in downloads
        if each.integrity and _URL.fullmatch(each.url) and not registry.allows(each.url)
    }


def with_urls(text: str, urls: Mapping[str, str]) -> str:
    return _URL.sub(lambda match: urls.get(match[0], match[0]), text) if urls else text


def git_dependency(address: str) -> GitDependency | None:
    """The repository and commit in a lockfile's address, if it has them."""
    if archive := _FORGE_ARCHIVE.fullmatch(address):
        return GitDependency(f"https://{archive[1]}", archive[2])
    if not (match := _COMMIT.fullmatch(address)) or match[1].endswith((".tgz", ".tar.gz")):
        return None
    forge, _, path = match[1].partition(":")
    return GitDependency(f"https://{_SHORTHANDS[forge]}/{path}" if forge in _SHORTHANDS else match[1], match[2])


class Commits:
    """A project's git dependencies, fetched. One that no listed forge gives is left for the install to fail on."""

    def __init__(self, area: WorkArea, addresses: Iterable[str]) -> None:
        self.archives: dict[str, str] = {}  # a `file:` URL for each address
        fetched, files = [], []
        for address in sorted(set(addresses)):
            try:
                dependency = git_dependency(address)
                if dependency and (copy := gitdeps.fetch(dependency, area.git_forges)):
                    files.append(gitdeps.archive(copy))
                    fetched.append(dependency)
                    self.archives[address] = f"file:{files[-1]}"
                elif dependency:
                    area.say(f"{dependency.url} is not on a forge that your git_forges setting lists")
            except Refused as refusal:
                area.say(str(refusal))
        self.access = gitdeps.served(fetched, area.git_forges)
        self.access.readable.extend(files)

    @property
    def forge_archives(self) -> dict[str, str]:
        """Those that yarn and pnpm download from the forge as an archive. They clone the rest with git."""
        return {address: file for address, file in self.archives.items() if _FORGE_ARCHIVE.fullmatch(address)}


def with_readable_hashes(source: ProjectFiles, registry: NpmRegistry) -> str:
    """The lockfile's text with each malformed hash written again. One that is well formed is never replaced."""
    text = source.lock.file.text
    for pin, _, integrity in source.downloads():
        if integrity in text and "-" in integrity and not any(map(_HASH.fullmatch, integrity.split())):
            if in_hex := _HEX_HASH.fullmatch(integrity):
                mended = f"{in_hex[1]}-{base64.b64encode(bytes.fromhex(in_hex[2])).decode()}"
            elif (
                registry.matching(pin.name, pin.version) and text.count(integrity) <= 2
            ):  # npm's version 2 has it twice
                mended = registry.lock_entry(pin).get("integrity", integrity)
            else:
                continue
            text = text.replace(integrity, mended)
    return text
