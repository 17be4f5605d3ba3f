"""What a run has found so far, and the cache keys that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, repeat
from typing import Any

from codegenie.gather.cache import CachedOutcome, digest
from codegenie.gather.contract import Inputs, Probe, Select
from codegenie.gather.externals import Externals
from codegenie.gather.selection import Selector

UNREAD, FAULT = b"!", b"?"
"""Prefixes of a stored reading that holds only the reason for a failure. No JSON value starts with either."""


@dataclass(frozen=True)
class RunState:
    """`reading` supplies the keys and the readings, and `schedule` the finished probes."""

    selector: Selector
    externals: Externals
    keys: Mapping[str, bytes]  # of each file's content, by path
    readings: Mapping[str, Mapping[bytes, bytes]]  # by probe, and then by content key
    finished: Mapping[str, CachedOutcome] = field(default_factory=dict)
    _files: dict[Select, bytes] = field(default_factory=dict)
    _contents: dict[Select, list[bytes]] = field(default_factory=dict)

    def inputs_key(self, inputs: Inputs) -> bytes:
        """A digest that changes whenever anything that a View of these inputs offers does."""
        if (files := self.files_of(inputs)) not in self._files:
            paths = self.selector.select(files)
            self._files[files] = digest((paths, list(map(self.keys.__getitem__, paths))))
        parts = (
            self._files[files],
            self._listing if inputs.listing else None,
            [self.finished[probe.name].digest for probe in inputs.probes],
            [getattr(self.externals, name) for name in inputs.externals],
        )
        return digest(parts)

    def files_of(self, inputs: Inputs) -> Select:
        wanted = not inputs.only_with or any(getattr(self.externals, name) for name in inputs.only_with)
        return inputs.files if wanted else Select()

    def readings_key(self, probe: Probe[Any]) -> bytes:
        """A digest that changes only when a reading does, and not with every edit to a file."""
        if probe.per_file is None:
            return b""
        every = self.readings_of(probe) if self.readings[probe.name] else []
        paths = self.selector.to_read(probe.per_file.files)
        return digest((bool(paths), list(compress(paths, every)), list(filter(None, every))))

    def readings_of(self, probe: Probe[Any]) -> list[bytes]:
        """A probe's stored readings, in the order of `to_read`. A file of no interest has an empty one."""
        assert probe.per_file
        return list(map(self.readings[probe.name].get, self.content_keys(probe.per_file.files), repeat(b"")))

    def content_keys(self, files: Select) -> list[bytes]:
        if files not in self._contents:
            self._contents[files] = list(map(self.keys.__getitem__, self.selector.to_read(files)))
        return self._contents[files]

    @cached_property
    def _listing(self) -> bytes:
        snapshot = self.selector.snapshot
        return digest((snapshot.paths, snapshot.links, snapshot.gaps))
