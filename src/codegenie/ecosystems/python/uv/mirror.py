"""Points a copy of a uv project at the user's index in place of a mirror, and what uv writes back at the mirror."""

import os
import re
from dataclasses import dataclass
from urllib.parse import unquote

from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.python.index import PackageIndex
from codegenie.ecosystems.python.settings import address_of

_PACKAGE = re.compile(
    r'^\[\[package\]\]\nname = "(?P<name>.*)"\nversion = "(?P<version>.*)"\n'
    r'source = \{ registry = "(?P<origin>.*)" \}\n(?:.+\n)*',
    re.MULTILINE,
)
_FILES = re.compile(r"^(?:sdist = .*\n|wheels = \[\n(?:[ \t].*\n)*\]\n)+", re.MULTILINE)
_URL = re.compile(r'(?<=\burl = ")[^"\n]*')


@dataclass(frozen=True)
class Mirror:
    url: str  # as the lockfile has it
    stand_in: str
    index: PackageIndex

    def in_settings(self, text: str) -> str:
        return text.replace(self.url.rstrip("/"), self.stand_in.rstrip("/"))

    def for_copy(self, text: str) -> str:
        def moved(package: re.Match[str]) -> str:
            found = self._counterparts(package)
            return _URL.sub(lambda url: found.get(url[0], url[0]), package[0])

        return _renamed(_PACKAGE.sub(moved, text.replace("\r\n", "\n")), self.url, self.stand_in)

    def from_copy(self, text: str, before: str) -> str:
        """Undoes `for_copy`. A release that `before` has keeps its files, and a new one gets URLs in their form."""
        old = {Pin(found["name"], found["version"]): found for found in _PACKAGE.finditer(before.replace("\r\n", "\n"))}
        old = {pin: package for pin, package in old.items() if package["origin"] == self.url}

        def restored(package: re.Match[str]) -> str:
            if package["origin"] != self.url:
                return package[0]
            if kept := old.get(Pin(package["name"], package["version"])):
                return _FILES.sub(lambda _: "".join(_FILES.findall(kept[0])), package[0])
            return _URL.sub(lambda url: self._on_mirror(url[0], old), package[0])

        return _PACKAGE.sub(restored, _renamed(text, self.stand_in, self.url))

    def _counterparts(self, package: re.Match[str]) -> dict[str, str]:
        """The URL in the user's index for each of a locked package's files."""
        if package["origin"] != self.url:
            return {}
        try:
            own = {file.name: file.url for file in self.index.files(Pin(package["name"], package["version"]))}
        except Refused:  # uv names the package if it needs it
            return {}
        names = {url: unquote(url.partition("?")[0].rpartition("/")[2]) for url in _URL.findall(package[0])}
        return {url: own[name] for url, name in names.items() if name in own}

    def _on_mirror(self, url: str, old: dict[Pin, re.Match[str]]) -> str:
        """Most mirrors keep a file's path. That holds for this one if all locked URLs differ only in how they begin."""
        starts = set()
        for pin, package in old.items():
            for pair in self._counterparts(package).items():
                steps = [each.split("/") for each in pair]
                same = len(os.path.commonprefix([each[::-1] for each in steps]))  # noqa: RUF071 (lists, and not paths)
                theirs, ours = (each[: len(each) - same] for each in steps)
                is_own_path = any(step in pin or re.fullmatch(r"[0-9a-f]{16,}", step) for step in theirs + ours)
                starts.add(None if is_own_path else tuple("".join(f"{s}/" for s in each) for each in (theirs, ours)))
        if len(starts) == 1 and (start := starts.pop()) and url.startswith(start[1]):
            return start[0] + url.removeprefix(start[1])
        raise Refused(
            f"the address of {url.rpartition('/')[2]} on {self.url} cannot be told from your index's; "
            f"allow that index with --registry-host {address_of(self.url)}"
        )


def _renamed(text: str, old: str, new: str) -> str:
    named = rf'\b((?:registry|index) = "){re.escape(old.rstrip("/"))}(?=/?")'
    return re.sub(named, lambda found: found[1] + new.rstrip("/"), text)
