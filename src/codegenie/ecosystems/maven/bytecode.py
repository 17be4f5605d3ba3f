"""Finds the Java that a release needs. Its POM does not say, but its classes do."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from codegenie.ecosystems.cache import Cache
from codegenie.ecosystems.maven.repository import Repository, folder_of
from codegenie.ecosystems.model import Pin, Refused

_OLDEST = 8  # a project that compiles for less rarely runs on less, so that is not kept
_FIRST_FORMAT = 44
_SAMPLE = 20


class Bytecode:
    def __init__(self, repository: Repository) -> None:
        self._repository, self._known = repository, dict[Pin, int]()
        self._cache = Cache("maven-bytecode", [remote.url for remote in repository.remotes])

    def raising(self, new: Iterable[Pin], old: Mapping[str, Iterable[str]]) -> dict[Pin, str]:
        """The range of Java for each of the new releases that needs a later one than its `old` versions did."""
        with ThreadPoolExecutor(8) as pool:
            levels = dict(zip(pins := list(new), pool.map(self._level, pins), strict=True))
        return {
            pin: f">={level}"
            for pin, level in levels.items()
            if level > _OLDEST and all(self._level(Pin(pin.name, each)) < level for each in old.get(pin.name, ()))
        }

    def _level(self, pin: Pin) -> int:
        if pin not in self._known:
            self._known[pin] = self._cache.get(str(pin), int) or self._read(pin)
        return self._known[pin]

    def _read(self, pin: Pin) -> int:
        """A jar may have a few classes for later releases of Java, which it loads only there."""
        try:
            with tempfile.TemporaryFile() as file:
                self._repository.save(f"{folder_of(*pin)}/{pin.name.partition(':')[2]}-{pin.version}.jar", file)
                with zipfile.ZipFile(file) as jar:
                    names = [name for name in jar.namelist() if name.endswith(".class") and "-" not in name]
                    formats = [int.from_bytes(jar.open(name).read(8)[6:]) for name in names[:_SAMPLE]]
        except (Refused, zipfile.BadZipFile, zlib.error):  # it has no plain jar, or one that the build will refuse
            return _OLDEST
        level = max(min(formats, default=0) - _FIRST_FORMAT, _OLDEST)
        self._cache.put(str(pin), level)
        return level
