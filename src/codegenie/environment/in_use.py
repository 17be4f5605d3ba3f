"""The runtimes that a project runs on, which a fix must keep working."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.runtimes import Runtimes
from codegenie.environment.model import NamedRuntime

_MOST_PLACES = 6


@dataclass(frozen=True)
class RuntimesInUse:
    runtimes: Runtimes
    named: Sequence[NamedRuntime] = ()  # by version files, CI and images
    declared: Sequence[NamedRuntime] = ()  # the manifests' ranges

    def series(self, production: bool) -> list[str]:
        """Those that a production or a development package must run on, the oldest first."""
        return sorted({each.version for each in self.named if production or each.development}, key=numbers)

    def title(self, *series: str) -> str:
        return f"{self.runtimes.title} {', '.join(series)}"

    def lines_with(self, series: Collection[str]) -> list[str]:
        """Where the project names these series, or declares a range that has one."""
        named = [each for each in self.named if each.version in series]
        ranges = [each for each in self.declared if any(self.runtimes.allows(each.version, s) for s in series)]
        return list(dict.fromkeys(each.origin for each in (*named, *ranges)))

    def lines_outside(self, engines: str) -> list[str]:
        """Where the project names a runtime that a release rules out, or declares a range that starts at one."""
        scheme = self.runtimes.scheme
        named = [each for each in self.named if not self.runtimes.allows(engines, each.version)]
        ranges = [each for each in self.declared if not scheme.runs_on(scheme.lowest(each.version), engines)]
        return list(dict.fromkeys(each.origin for each in (*named, *ranges)))


def raise_it(lines: Sequence[str]) -> str:
    more = f" and {len(lines) - _MOST_PLACES} more places" if len(lines) > _MOST_PLACES else ""
    return f"raise it in {', '.join(lines[:_MOST_PLACES])}{more}"
