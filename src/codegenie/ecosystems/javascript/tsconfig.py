"""The settings of a tsconfig.json or jsconfig.json that say where an import leads."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from codegenie.ecosystems import globs
from codegenie.ecosystems.profile import SourceTree
from codegenie.repo.paths import folder_of, inside, join
from codegenie.text import nested

_NAMES = ("tsconfig.json", "jsconfig.json")


class PathSettings(NamedTuple):
    own_folder: str = ""
    base_url: str | None = None
    paths: dict[str, Any] | None = None
    paths_folder: str = ""  # of the file that set `paths`

    def places(self, specifier: str) -> Iterator[str]:
        """The places to try, in order, for a specifier that is not relative."""
        base = self.paths_folder if self.base_url is None else self.base_url
        if self.paths and (match := best_pattern(self.paths, specifier)):
            for target in nested.texts(self.paths[match[0]]):
                if (place := _located(target.replace("*", match[1]), base, self.own_folder)) is not None:
                    yield place
        if self.base_url is not None and (place := join(self.base_url, specifier)) is not None:
            yield place


def best_pattern(table: dict[str, Any], name: str) -> tuple[str, str] | None:
    """The key that matches, and what its `*` stands for. An exact key wins, and then the longest prefix."""
    if name in table:
        return name, ""
    matches = []
    for key in table:
        before, star, after = key.partition("*")
        if star and len(name) >= len(before + after) and name.startswith(before) and name.endswith(after):
            matches.append((len(before), len(key), key, name[len(before) : len(name) - len(after)]))
    return max(matches)[2:] if matches else None


def _located(path: str, folder: str, own_folder: str) -> str | None:
    if path.startswith("${configDir}"):
        return join(own_folder, path.removeprefix("${configDir}"))
    return None if path.startswith("/") else join(folder, path)


class TsConfigs:
    def __init__(self, tree: SourceTree, in_package: Callable[[str, str], str | None]) -> None:
        """`in_package` gives the path that a specifier names inside one of the repository's own packages."""
        self._exists, self._document = frozenset(tree.json_files).__contains__, cache(tree.load_json)
        self._in_package = in_package
        self._by_file: dict[str, PathSettings] = {}
        self._projects: dict[str, list[tuple[PathSettings, list[str]]]] = {}
        for path in tree.json_files:  # all are read, so that the report of broken ones does not depend on the imports
            if path.rpartition("/")[2] in _NAMES:
                self._nearest(folder_of(path))

    def of(self, path: str) -> PathSettings:
        """A file's settings: those of the nearest tsconfig.json, or of a project that it refers to and that has it."""
        if path not in self._by_file:
            (own, _), *referred = self._nearest(folder_of(path))
            self._by_file[path] = next(
                (settings for settings, patterns in referred if globs.covers(patterns, path)), own
            )
        return self._by_file[path]

    def _nearest(self, folder: str) -> list[tuple[PathSettings, list[str]]]:
        if folder not in self._projects:
            if path := next(filter(self._exists, (inside(folder, name) for name in _NAMES)), None):
                references = nested.array(self._document(path), "references")
                named = filter(None, (join(folder, nested.text(each, "path")) for each in references))
                self._projects[folder] = [self._project(each) for each in (path, *filter(self._exists, named))]
            else:
                self._projects[folder] = self._nearest(folder_of(folder)) if folder else [(PathSettings(), [])]
        return self._projects[folder]

    def _project(self, path: str) -> tuple[PathSettings, list[str]]:
        document, folder = self._document(path), folder_of(path)
        included = nested.texts(document, "include") + nested.texts(document, "files") or ["."]
        return self._settings(path, folder, set()), [join(folder, pattern) or "**" for pattern in included]

    def _settings(self, path: str, own_folder: str, seen: set[str]) -> PathSettings:
        seen.add(path)
        document, folder, settings = self._document(path), folder_of(path), PathSettings(own_folder)
        for name in nested.texts(document, "extends"):
            place = join(folder, name) if name.startswith(".") else self._in_package(folder, name)
            options = (place, f"{place}.json", inside(place, _NAMES[0])) if place is not None else ()
            if (parent := next(filter(self._exists, options), None)) and parent not in seen and len(seen) < 50:
                inherited = self._settings(parent, own_folder, seen)
                if inherited.base_url is not None:
                    settings = settings._replace(base_url=inherited.base_url)
                if inherited.paths is not None:
                    settings = inherited._replace(base_url=settings.base_url)
        if isinstance(base_url := nested.at(document, "compilerOptions", "baseUrl"), str):
            settings = settings._replace(base_url=_located(base_url, folder, own_folder))
        if isinstance(paths := nested.at(document, "compilerOptions", "paths"), dict):
            settings = settings._replace(paths=paths, paths_folder=folder)
        return settings
