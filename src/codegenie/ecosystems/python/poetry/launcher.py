"""Starts the Poetry in the folder that is its first argument, changed so that it works with any index.

$CODEGENIE_INDEX serves as Poetry's default source, whose own client needs a JSON API that mirrors lack.
$CODEGENIE_STAND_INS maps other sources to the index that is asked in their place. Neither shows in the lockfile.
$CODEGENIE_PACKAGING is a copy of `packaging` that the project's Python can run.
It runs in the sandbox, and imports nothing of ours.
"""

import json
import os
import sys
from importlib import import_module
from typing import Any


def use_simple_index(url: str) -> None:
    legacy: Any = import_module("poetry.repositories.legacy_repository").LegacyRepository

    def unsourced(package: Any) -> Any:
        package._source_type = package._source_url = package._source_reference = None
        return package

    class Default(legacy):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__("PyPI", url, **options)

        def package(self, *args: Any, **options: Any) -> Any:
            return unsourced(super().package(*args, **options))

        def _find_packages(self, *args: Any, **options: Any) -> Any:
            return list(map(unsourced, super()._find_packages(*args, **options)))

    vars(import_module("poetry.repositories.pypi_repository"))["PyPiRepository"] = Default


def redirect(stand_ins: "dict[str, str]") -> None:
    authenticator = import_module("poetry.utils.authenticator").Authenticator
    request = authenticator.request

    def redirected(self: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        for old, new in stand_ins.items():
            if url.startswith(old.rstrip("/") + "/"):
                url = new.rstrip("/") + url.removeprefix(old.rstrip("/"))
        return request(self, method, url, *args, **options)

    authenticator.request = redirected


def use_packaging(folder: str) -> None:
    """Poetry writes the paths of these two modules into a script that asks the project's Python for its tags."""
    import_module("packaging.tags").__file__ = f"{folder}/tags.py"
    import_module("packaging").__file__ = f"{folder}/__init__.py"


def forbid_builds() -> None:
    """Poetry has no switch that keeps it from building, so the two places where it builds are taken away."""
    del import_module("poetry.inspection.info").get_pep517_metadata
    del import_module("poetry.installation.chef").Chef._prepare


if __name__ == "__main__":
    sys.path.insert(0, sys.argv.pop(1))
    if "CODEGENIE_PACKAGING" in os.environ:
        use_packaging(os.environ["CODEGENIE_PACKAGING"])
    if sys.argv[1:2] == ["--no-build"]:
        del sys.argv[1]
        forbid_builds()
    if "CODEGENIE_INDEX" in os.environ:
        use_simple_index(os.environ["CODEGENIE_INDEX"])
        redirect(json.loads(os.environ["CODEGENIE_STAND_INS"]))
    sys.exit(import_module("poetry.console.application").main())
