"""A repository's facts as they are now. Nothing is written to the repository."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from codegenie.errors import BadInput
from codegenie.gather.contract import Probe
from codegenie.gather.freshness import Freshness, IndexerError, Stale, first_stale, uncovered
from codegenie.gather.outcome import Outcome, Overview
from codegenie.gather.records import RowT
from codegenie.gather.run import Gathering, GatherOptions, Group
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed
from codegenie.repo.paths import PARSED, PathIndex, join, language_of, role_of

Derived = TypeVar("Derived")
_ON_DEMAND: dict[str, Group] = {"names": "names", "passages": "passages"}
FileStamp = tuple[int, int, int] | None


def file_stamp(place: str) -> FileStamp:
    """A value that changes whenever the file does. None if there is no such file."""
    try:
        status = os.stat(place)  # noqa: PTH116 (quicker than Path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


class Context:
    """The facts at one moment: making a Context refreshes what has changed, and it does not follow later changes."""

    def __init__(self, root: Path, group: Group = "every", cached: bool = True) -> None:
        self.gathering, self._group = Gathering(root, GatherOptions(use_cache=cached)), group
        self.root, self.paths = self.gathering.snapshot.root, self.gathering.snapshot.paths
        self.consulted: dict[str, FileStamp] = {}
        self._groups: dict[Group, Callable[[str], Outcome]] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._rows: dict[str, list[Any]] = {}
        self._derived: dict[object, Any] = {}

    def consult(self, place: str) -> None:
        """Records a file outside the snapshot that an answer depends on, so that a Watch notices when it changes."""
        self.consulted.setdefault(place, file_stamp(place))

    def outcome(self, name: str) -> Outcome:
        if name not in self._outcomes:
            group = _ON_DEMAND.get(name, self._group)
            if group not in self._groups:
                self._groups[group] = self.gathering.outcomes(group)
            self._outcomes[name] = self._groups[group](name)
        return self._outcomes[name]

    def overview(self, probe: Probe[Any]) -> Overview:
        return self.outcome(probe.name).overview

    def rows(self, probe: Probe[RowT]) -> list[RowT]:
        """A probe's rows. Empty if the probe did not run, so a caller should also report its `freshness`."""
        if probe.name not in self._rows:
            self._rows[probe.name] = msgspec.json.Decoder(probe.row).decode_lines(self.outcome(probe.name).rows)
        return self._rows[probe.name]

    def rows_with(self, probe: Probe[RowT], text: str) -> list[RowT]:
        """The rows whose JSON holds this text. Far quicker than decoding them all."""
        data, wanted = self.outcome(probe.name).rows, text.encode(errors="replace")
        decode, found, end = msgspec.json.Decoder(probe.row).decode, [], 0
        while (at := data.find(wanted, end)) >= 0 and (end := data.find(b"\n", at) + 1):
            found.append(decode(data[data.rfind(b"\n", 0, at) + 1 : end]))
        return found

    def freshness(self, probe: Probe[Any]) -> Freshness:
        overview = self.overview(probe)
        if overview.status != "ok":
            ending = "was skipped" if overview.status == "skipped" else "failed"
            return Stale(IndexerError(f"the probe {probe.name} {ending}: {overview.reason}"))
        closed = [gap.file for gap in self.gathering.snapshot.gaps if gap.level != "note"]
        return first_stale(overview.freshness, uncovered(closed))

    def _unread_tests(self, probe: Probe[Any]) -> list[str]:
        files = (gap.file for gap in self.overview(probe).gaps if language_of(gap.file) in PARSED)
        return [file for file in files if role_of(file) in ("test", "example")]

    def left_out(self, probe: Probe[Any]) -> list[str]:
        """Notes on the code that a probe did not read, beyond the source files that its freshness names."""
        notes = []
        if unread := self._unread_tests(probe):
            notes.append(f"These could not be read: {listed(unread, 3)}.".replace("`", ""))
        if self.gathering.externals.repo_config.gather.exclude:
            notes.append("Files that `exclude` under [gather] names were not read.")
        return notes

    def freshness_with_tests(self, probe: Probe[Any]) -> Freshness:
        """A probe's freshness, which here is also stale if it could not read a test or an example."""
        return first_stale(self.freshness(probe), uncovered(self._unread_tests(probe)))

    def derived(self, make: Callable[["Context"], Derived]) -> Derived:
        """`make(self)`, computed only once, for a server that is asked many things."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return self._derived[make]  # type: ignore[no-any-return]

    @cached_property
    def index(self) -> PathIndex:
        return PathIndex(self.paths)

    @property
    def files(self) -> frozenset[str]:
        return self.index.files

    def source(self, path: str) -> SourceText:
        """The content of a file in `paths` or in .codegenie/. Its `text` is masked."""
        if path not in self.gathering.snapshot.statuses:
            raise BadInput(f"{path} is not a file of the repository, or git ignores it; check the path")
        try:
            return SourceText(self.gathering.snapshot.read(path), language_of(path))
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from error

    def path_of(self, text: str) -> str:
        """What a user typed, as a path from the repository's root. There may be no such file."""
        is_absolute = text.startswith("/") and "\0" not in text
        if (path := join("", os.path.relpath(os.path.realpath(text), self.root) if is_absolute else text)) is None:
            raise BadInput(f"{text} lies outside the repository; give a path from its root")
        return self.gathering.snapshot.links.get(path) or path
