"""What a manifest declares, in one shape for every ecosystem. `gather` publishes these records as they are."""

from typing import Any, Literal

import msgspec

Kind = Literal["prod", "dev", "optional", "peer"]


class _Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Requirement(_Record, frozen=True):
    name: str  # normalised
    spec: str
    kind: Kind
    line: int


class Command(_Record, frozen=True):
    name: str
    command: str
    line: int


class Manifest(_Record, frozen=True):
    file: str
    ecosystem: str
    name: str | None = None
    version: str | None = None
    private: bool = False
    engines: tuple[Command, ...] = ()  # a runtime or a manager, with the versions that it may have
    scripts: tuple[Command, ...] = ()
    programs: tuple[Command, ...] = ()  # the programs that it installs
    requires: tuple[Requirement, ...] = ()
    workspaces: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # the tools that have their settings in it
    backend: str | None = None  # what builds the package
    loading: dict[str, Any] | None = None  # the fields that say which file an import of the package gives
    workspaces_line: int = 1


class Workspace(_Record, frozen=True):
    folder: str
    name: str | None
    ecosystem: str
    file: str  # the file that lists it
    line: int  # where the list starts
    private: bool = False
