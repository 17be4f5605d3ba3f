"""How a language's projects set their product apart from its tests and tooling. The guard on repairs asks this."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from codegenie.repo.files import Commit

MOST_BYTES = 1 << 20
"""The largest source or settings file that is read."""


class Layout(ABC):
    """Each language has a subclass. The names in capitals are regular expressions."""

    SOURCE: str  # the paths of its source files
    TOOLING: str  # the paths of the source files that configure, build or test a project
    TEST_CODE: str  # text that only a test or a build script has
    PROGRAMS: str  # the commands that run the files given to them
    MANIFESTS: str  # the names of the files that can say where the product starts

    def code_folder(self, lockfile: str) -> str:
        """The folder that holds the code of a lockfile's project."""
        return posixpath.dirname(lockfile)

    def tooling_commands(self, manifests: Mapping[str, bytes]) -> Iterable[tuple[str, str]]:
        """The commands in the manifests that do not start the product, each with the folder that it runs in."""
        return ()

    def loaded_by_runners(self, files: Commit, manifests: Mapping[str, bytes]) -> Iterable[str]:
        """The paths and globs that the settings of test runners name."""
        return ()

    def product_text(self, manifest: str) -> str | None:
        """The parts of a manifest's text that start or publish the product. None if it has no such parts."""
        return None

    @abstractmethod
    def imported_modules(self, text: str) -> Iterable[str]:
        """The names in a source file that may be imports."""

    @abstractmethod
    def starts_elsewhere(self, path: str, entry_points: set[str], files: Commit) -> bool:
        """Whether the entry points show that the product does not start at this file."""

    def only_checks(self, path: str, sources: Mapping[str, str], manifests: Mapping[str, bytes]) -> bool:
        """Whether a file that looks like source does nothing but make assertions for the tests."""
        return False


class NothingEditable(Layout):
    """For an ecosystem whose code is not parsed, and so is never repaired."""

    SOURCE = TOOLING = TEST_CODE = PROGRAMS = MANIFESTS = "(?!)"

    def imported_modules(self, text: str) -> Iterable[str]:
        return ()

    def starts_elsewhere(self, path: str, entry_points: set[str], files: Commit) -> bool:
        return False


STARTS_THE_PRODUCT = r"(pre|post)?(start|dev|serve|server|watch|debug)\b"
"""The name of a script or a make target that runs the product, and not its checks."""

QUOTED_PATH = r"""['"`]([\w@~#./*:-]{1,200})(?=['"`$])"""
