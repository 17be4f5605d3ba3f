"""Lists the releases of a module that a project may take, and those of Go itself."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

import msgspec

from codegenie.ecosystems.go import versions
from codegenie.ecosystems.go.client import FIRST_TO_SWITCH, PLATFORM, TOOLCHAIN_MODULE, toolchain_release
from codegenie.ecosystems.go.modules import STDLIB
from codegenie.ecosystems.go.proxy import Proxy
from codegenie.ecosystems.model import Pin, Refused, Release
from codegenie.ecosystems.web import Remembered, parse_time

_FETCHERS = 12


class _Info(msgspec.Struct, rename="pascal"):
    version: str = ""
    time: str | None = None


def _info(data: bytes, subject: object) -> _Info:
    try:
        return msgspec.json.decode(data, type=_Info)
    except msgspec.DecodeError as error:
        raise Refused(f"your proxy's description of {subject} is malformed ({error})") from error


class GoRegistry:
    def __init__(self, proxy: Proxy, excluded: Collection[tuple[str, str]]) -> None:
        self._proxy, self._excluded = proxy, excluded
        self._listed, self._release = Remembered(self._list), Remembered(self._describe)
        self._retracted = Remembered(self._retractions)

    def newer(self, pin: Pin) -> list[Release]:
        """A module with no later tag may still have a later commit, which is named by a pseudo-version."""
        later = [each for each in self._listed(pin.name) if versions.key(each) > versions.key(pin.version)]
        stable = list(filter(versions.is_stable, later))
        if not (stable or versions.is_stable(pin.version)) and pin.name != STDLIB:
            with suppress(Refused):  # the protocol lets a proxy do without this query
                later.append(_info(self._proxy.get(pin.name, "@latest"), pin.name).version.removeprefix("v"))
            stable = sorted(
                {each for each in later if versions.key(each) > versions.key(pin.version)}, key=versions.key
            )
        # Once a module has a go.mod, its later majors have paths of their own, and the go command passes over these.
        compatible = [each for each in stable if not each.endswith("+incompatible")]
        if compatible and compatible != stable and not self._proxy.declared(Pin(pin.name, compatible[-1])).is_silent:
            stable = compatible
        return self._usable(pin.name, stable)

    def matching(self, name: str, spec: str) -> list[Release]:
        if versions.parse(exact := spec.removeprefix("=")):  # a pseudo-version is in no list
            return list(filter(None, [self._release.unless_refused(Pin(name, exact))]))
        return self._usable(name, [each for each in self._listed(name) if versions.satisfies(each, spec)])

    def is_retracted(self, pin: Pin) -> bool:
        intervals = self._retracted.unless_refused(pin.name) or ()
        return any(versions.key(low) <= versions.key(pin.version) <= versions.key(high) for low, high in intervals)

    def retracted_among(self, pins: Collection[Pin]) -> list[Pin]:
        self._retracted.prefetch({pin.name for pin in pins})
        return sorted(filter(self.is_retracted, pins))

    def _usable(self, name: str, listed: list[str]) -> list[Release]:
        pins = [pin for each in listed if (pin := Pin(name, each)) not in self._excluded and not self.is_retracted(pin)]
        with ThreadPoolExecutor(_FETCHERS) as pool:  # a proxy may list a release that it cannot serve
            return list(filter(None, pool.map(self._release.unless_refused, pins)))

    def _list(self, name: str) -> list[str]:
        text = self._proxy.get(TOOLCHAIN_MODULE if name == STDLIB else name, "@v/list").decode(errors="replace")
        if name == STDLIB:
            named = map(versions.of_go, re.findall(rf"(?m)^v0\.0\.1-(go[\w.]+)\.{PLATFORM}\b", text))
            found = [each for each in named if each and versions.key(each) >= versions.key(FIRST_TO_SWITCH)]
        else:
            found = [each for each in re.findall(r"(?m)^v(\S+)", text) if _fits_path(name, each)]
        return sorted(set(found), key=versions.key)

    def _retractions(self, name: str) -> list[tuple[str, str]]:
        """Only the go.mod of the latest release counts, which may retract itself."""
        listed = [] if name == STDLIB else [each for each in self._listed(name) if "+" not in each]
        latest = max(listed, key=lambda each: (versions.is_stable(each), versions.key(each)), default=None)
        return self._proxy.declared(Pin(name, latest)).retracted if latest else []

    def _describe(self, pin: Pin) -> Release:
        if pin.name == STDLIB:
            return Release(pin.version, self._published(toolchain_release(pin.version)), False, None, {}, {})
        declared = self._proxy.declared(pin)
        requires = {name: f"^{version}" for name, version in declared.requires.items()}
        engines = f">={declared.go}" if declared.go else None
        return Release(pin.version, self._published(pin), False, engines, requires, {})

    def _published(self, pin: Pin) -> datetime | None:
        return parse_time(_info(self._proxy.info(pin), pin).time)


def _fits_path(name: str, version: str) -> bool:
    """From 2 on, the major is part of a module's path, unless the release has no go.mod."""
    if not versions.parse(version):
        return False
    major = versions.key(version)[0]
    if suffix := re.search(r"\.v(\d+)(?:-unstable)?$" if name.startswith("gopkg.in/") else r"/v(\d+)$", name):
        return major == int(suffix[1])
    return (major >= 2) == version.endswith("+incompatible")
