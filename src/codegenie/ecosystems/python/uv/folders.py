"""Indexes that are folders. uv locks the path from the project to each, which differs for a copy of the project."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from codegenie.ecosystems.python.settings import PipSettings, folder_of, is_remote
from codegenie.ecosystems.workarea import WorkArea
from codegenie.errors import Unavailable


class FolderIndexes:
    def __init__(self, area: WorkArea, settings: PipSettings, folder: str, origins: Iterable[str]) -> None:
        self._project = area.place(folder)
        self.paths: dict[str, Path] = {}  # by the lockfile's spelling
        self.outside: dict[str, Path] = {}  # the folders that the repository does not hold
        allowed = [root.resolve() for root in (*settings.folders(), *area.grants.readable)]
        for origin in dict.fromkeys(url for url in origins if not is_remote(url)):
            path = _locate(area.checkout / self._project, origin)
            if not path.is_relative_to(area.checkout):
                path = self.outside[origin] = _locate(area.origin / self._project, origin)
                if not any(map(Path(os.path.realpath(path)).is_relative_to, allowed)):
                    raise Unavailable(
                        f"uv.lock takes packages from the folder {path}, which is not one of your indexes; "
                        "name it in UV_DEFAULT_INDEX or UV_FIND_LINKS"
                    )
            self.paths[origin] = path

    def for_copy(self, text: str, tree: Path) -> str:
        """A lockfile's text with the paths that are right for the copy of the repository at `tree`."""
        spellings = {old: self._relative(path, tree) for old, path in self.outside.items() if old.startswith("..")}
        return _respelled(text, spellings)

    def from_copy(self, text: str, tree: Path) -> str:
        """Undoes `for_copy` in what uv wrote."""
        spellings = {way: old for old, path in self.outside.items() for way in (self._relative(path, tree), str(path))}
        return _respelled(text, spellings)

    def _relative(self, path: Path, tree: Path) -> str:
        return os.path.relpath(path, tree / self._project)


def _locate(project: Path, origin: str) -> Path:
    return Path(os.path.normpath(folder_of(origin) if origin.startswith("file:") else project / origin))


def _respelled(text: str, spellings: Mapping[str, str]) -> str:
    return re.sub(r'(?<=\bregistry = ")[^"\n]*', lambda found: spellings.get(found[0], found[0]), text)
