"""Keeps a baseline for the next run on the same commit, packages and environment."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from codegenie.ecosystems.cache import Cache
from codegenie.ecosystems.project import Installed, Tree
from codegenie.proof.baseline import Baseline

# Tests may depend on the date, and on this machine's programs.
_LONGEST = timedelta(days=7)


@dataclass(frozen=True)
class Remembered:
    conditions: str  # a digest of all that the results depend on, apart from the tree and what it installs
    now: datetime

    def get(self, tree: Tree, installed: Installed) -> Baseline | None:
        found = self._cache.get(_key(tree, installed), Baseline)
        return found if found and found.taken and timedelta() <= self.now - found.taken < _LONGEST else None

    def put(self, tree: Tree, installed: Installed, baseline: Baseline) -> None:
        self._cache.put(_key(tree, installed), msgspec.structs.replace(baseline, taken=self.now))

    @property
    def _cache(self) -> Cache:
        return Cache("baselines", [self.conditions])


def _key(tree: Tree, installed: Installed) -> str:
    return hashlib.sha256(repr([sorted(tree.files.items()), sorted(installed.pins.items())]).encode()).hexdigest()
