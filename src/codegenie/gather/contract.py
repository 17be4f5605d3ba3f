"""What a probe is: the inputs that it declares, and the view through which it reads them."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

from codegenie.gather.externals import Externals
from codegenie.gather.outcome import Overview
from codegenie.gather.records import Facts, Gap, Record, RowT, Skipped
from codegenie.gather.source import SourceText

Layer = Literal["repository", "code", "runtime", "organisation", "operations", "scans"]
ReadingT = TypeVar("ReadingT")
ParsedT = TypeVar("ParsedT")


class Select(msgspec.Struct, frozen=True):
    """Files, by language or by pattern. A pattern matches the end of a path, or all of it if it starts with `/`."""

    patterns: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    links: bool = False  # a PerFile reader is given symbolic links too, and not only their targets


EVERY_FILE = Select(("*",))


class Inputs(msgspec.Struct, frozen=True):
    """All that a probe may read. The inputs make its cache key, and its View offers nothing else."""

    files: Select = Select()
    listing: bool = False  # the path of every file
    probes: "tuple[Probe[Any], ...]" = ()
    externals: tuple[str, ...] = ()  # names of fields of Externals
    only_with: tuple[str, ...] = ()  # while all these externals are empty it gets no files, so no edit runs it again


class PerFile(msgspec.Struct, Generic[ReadingT], frozen=True):
    """A probe's work on one file at a time. Its result, a reading, is cached by the file's content.

    Each worker calls `reader` once, to get the function that reads a file. That function returns None for a file of
    no interest, and raises BadInput for one that it cannot read.
    """

    files: Select
    shape: type[ReadingT]
    reader: "Callable[[View], Callable[[SourceText], ReadingT | None]]"
    inputs: Inputs = Inputs()  # the reader's own, such as a file of rules
    needs: str = ""  # names the kind of file; if set, a repository with none skips the probe


class Probe(msgspec.Struct, Generic[RowT], frozen=True, eq=False):
    name: str
    layer: Layer
    run: "Callable[[View], Facts[RowT] | Skipped]"
    row: type[RowT]
    summary: type[Record] | None = None
    inputs: Inputs = Inputs()
    per_file: PerFile[Any] | None = None
    deep: bool = False  # it starts a program, so it runs only with --deep


class View(Protocol):
    """A probe's access to its inputs. Asking for anything that it did not declare is an error."""

    externals: Externals
    gaps: list[Gap]  # the files that could not be read so far; they are added to the gaps that the probe returns

    @property
    def files(self) -> list[str]:
        """The declared files, the most prominent first."""

    @property
    def listing(self) -> list[str]:
        """The path of every file in the repository."""

    @property
    def links(self) -> Mapping[str, str | None]:
        """Each symbolic link, with its target if that is a file of the repository."""

    @property
    def unlisted(self) -> list[Gap]:
        """The folders whose files are missing from the listing."""

    def has(self, path: str) -> bool:
        """Whether the path is one of the declared files."""

    def source(self, path: str) -> SourceText:
        """Raises BadInput, with a message that begins with "it", if the file cannot be read."""

    def parsed(
        self, parse: Callable[[str, SourceText], ParsedT], paths: list[str] | None = None, strict: bool = False
    ) -> Iterator[ParsedT]:
        """Parses each declared file, or each of `paths`. A failure becomes a gap, with exit code 2 if `strict`."""

    def readings(self, per_file: PerFile[ReadingT], gaps: list[Gap] | None = None) -> dict[str, ReadingT]:
        """The readings that are not empty, by path, the most prominent first. Failures go to `gaps`, if it is given."""

    def rows_by_file(self, per_file: PerFile[ReadingT], derive: Callable[[str, ReadingT], list[RowT]]) -> list[RowT]:
        """Derives rows from each file's reading, and reuses the last run's rows for files that have not changed."""

    def overview(self, probe: Probe[Any]) -> Overview:
        """Another probe's status, gaps and freshness, even if it was skipped or failed."""

    def rows(self, probe: Probe[RowT]) -> list[RowT]:
        """Another probe's rows. If that probe did not run, this one is skipped."""

    def attachment(self, probe: Probe[Any], name: str) -> bytes: ...

    def digests(self) -> Mapping[str, str]:
        """A digest of each declared file's content, by path."""

    def copy_to(self, folder: Path) -> None:
        """Copies the declared files as they are, secrets included, for a program to work on."""
