"""Where a Rush repository keeps its lockfiles, and which projects each one covers."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from codegenie.ecosystems.documents import Document, document, required
from codegenie.repo.files import Files
from codegenie.text import jsontext, nested
from codegenie.text.jsontext import Object

SETTINGS = "rush.json"
CONFIG = "common/config/rush"
PNPM_CONFIG = f"{CONFIG}/pnpm-config.json"
TEMP = "common/temp"

_LOCKFILE = re.compile(
    r"(?:(?P<home>.*)/)?common/config/(?:rush(?:/variants/(?P<variant>[^/]+))?|subspaces/(?P<subspace>[^/]+))/[^/]+"
)


@dataclass(frozen=True)
class RushLayout:
    """One lockfile's part of the repository. Its locations start from `home`, the folder of rush.json."""

    files: Files
    lockfile: str
    home: str
    subspace: str
    variant: str

    def path(self, location: str) -> str:
        return posixpath.join(self.home, location)

    @cached_property
    def settings(self) -> Document:
        return required(self.files, self.path(SETTINGS), jsontext.load_with_comments)

    @cached_property
    def pnpm_config(self) -> Document | None:
        own = posixpath.join(posixpath.dirname(self.lockfile), posixpath.basename(PNPM_CONFIG))
        found = (document(self.files, path, jsontext.load_with_comments) for path in (own, self.path(PNPM_CONFIG)))
        return next(filter(None, found), None)

    @property
    def pnpm_options(self) -> Object:
        """Rush had these in rush.json before it had a file for them."""
        return self.pnpm_config.value if self.pnpm_config else nested.table(self.settings.value, "pnpmOptions")

    @property
    def temp(self) -> str:
        """The location at which Rush runs the package manager, and from which the lockfile's paths start."""
        return posixpath.join(TEMP, self.subspace).rstrip("/")

    @property
    def projects(self) -> list[str]:
        return [
            posixpath.normpath(folder)
            for project in nested.array(self.settings.value, "projects")
            if (folder := nested.text(project, "projectFolder"))
            and self.subspace in ("", nested.text(project, "subspaceName") or "default")
        ]


def layout_of(files: Files, lockfile: str) -> RushLayout | None:
    """None for a lockfile that is not Rush's."""
    match = _LOCKFILE.fullmatch(lockfile)
    if match is None or posixpath.join(match["home"] or "", SETTINGS) not in files.paths:
        return None
    return RushLayout(files, lockfile, match["home"] or "", match["subspace"] or "", match["variant"] or "")
