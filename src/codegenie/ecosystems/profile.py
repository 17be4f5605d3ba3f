"""What `gather` and the queries know about a language: its manifests, tools, tests and module names."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from codegenie.ecosystems.declared import Command, Manifest, Workspace
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.repo.paths import PathIndex, folder_of
from codegenie.text.textfile import TextFile

Destination = Literal["file", "package", "builtin", "unresolved"]


class Resolved(NamedTuple):
    """What an import leads to. The `imports` probe's rows have the same fields."""

    to: Destination
    target: str | None = None
    package: str | None = None
    workspace: str | None = None
    built_from: str | None = None
    undeclared: bool = False


BUILTIN, UNRESOLVED = Resolved("builtin"), Resolved("unresolved")


class SourceTree(NamedTuple):
    """What an ImportResolver may know of a repository. Nothing is installed."""

    paths: list[str]
    manifests: list[Manifest]  # those of the resolver's own ecosystem, as are the workspaces
    workspaces: list[Workspace]
    json_files: Collection[str]
    load_json: Callable[[str], Any]  # gives an empty table for a file that cannot be read, and reports it


class ImportResolver(Protocol):
    def scope(self, path: str) -> Hashable:
        """A value that is equal for files in which the same import leads to the same place."""

    def resolve(self, path: str, specifier: str, required: bool, names: tuple[str, ...]) -> list[Resolved]:
        """Resolves an import in `path`. `required` is true for require(); `names` are what `from a import` takes."""


class PackageImport(msgspec.Struct, gc=False):
    """The part of an `imports` row that ties it to a locked package."""

    file: str
    line: int
    specifier: str
    to: str
    target: str | None = None
    package: str | None = None
    workspace: str | None = None


class ProjectCode(NamedTuple):
    """The source files that belong to one inventory, and their imports."""

    files: list[str]
    imports: list[PackageImport]
    owners: Callable[[str], list[str]]  # for a folder, the locations of its workspace and of those that enclose it


class ImportedPins(msgspec.Struct, frozen=True):
    imports: dict[Pin, list[PackageImport]] = msgspec.field(default_factory=lambda: defaultdict(list))
    unsure: set[Pin] = set()  # an import gets one of these, but which is not known
    strays: set[str] = set()  # imported modules that no locked package is known to provide


class ProjectImports(NamedTuple):
    pins: ImportedPins
    complete: bool  # the project has code, and each import was seen and tied to a package's name
    doubt: str

    def rules_out(self, pin: Pin) -> bool:
        return self.complete and pin not in self.pins.unsure


class ModuleNames:
    """How the names in a query or a coverage report map to packages and files. A language overrides what it can."""

    def package_name(self, target: str) -> str:
        """The package that a target names, spelt as in lockfiles."""
        return target

    def imports_package(self, target: str) -> Callable[[str, str | None], bool]:
        """A test of whether an import, given by its specifier and its package, is one of the target."""
        return lambda specifier, package: package == target

    def files_named(self, index: PathIndex, target: str) -> list[str]:
        """The repository's files that a module's name stands for."""
        return []

    def folders_named(self, index: PathIndex, target: str) -> list[str]:
        """The repository's folders that a module's name stands for."""
        return []

    def guess_modules(self, package: str, locked: Collection[str], imported: Callable[[], Iterable[str]]) -> set[str]:
        """The modules that a package may provide, given all that is locked and imported, with nothing installed."""
        return {package}

    def scip_name(self, name: str) -> str:
        """A member's name as the language's SCIP indexer spells it."""
        return name

    def test_files(self, index: PathIndex, test: str) -> list[str]:
        """The files that may hold a test that a coverage report names, the likeliest first."""
        return []

    def also_loaded_by(self, index: PathIndex, path: str) -> Iterable[str]:
        """The files whose running also runs `path`, though they do not import it."""
        return ()


class LanguageProfile(msgspec.Struct, frozen=True, kw_only=True):
    """Globs match the end of a path. Only the first four fields are needed; each other one adds to what is reported."""

    languages: tuple[str, ...]  # as `repo.paths` names them
    manifest_globs: tuple[str, ...]
    read_manifest: Callable[[str, TextFile], Manifest]  # from its path and its text; raises BadInput
    dependency_globs: tuple[str, ...]  # the lockfiles, and the other files that the managers' readers open

    # The toolchain
    runtimes: tuple[str, ...] = ()
    managed_tools: tuple[str, ...] = ()  # the other tools whose versions are read from mise.toml
    version_files: Mapping[str, str] = {}  # the tool whose version each file holds
    version_patterns: Mapping[str, str] = {}  # by file name, a regular expression for a tool and its version
    certificate_globs: tuple[str, ...] = ()  # the managers' settings, which may name a certificate

    # Installing and running
    install_scripts: tuple[str, ...] = ()  # the manifest's scripts that an install runs
    command_files: Mapping[str, Callable[[str], Iterable[Command]]] = {}  # by file name, a reader of its text
    install_folders: Mapping[str, str] = {}  # by a manifest's name, the folder beside it that an install fills
    install_stamps: tuple[str, ...] = ()  # globs in that folder, for what changes with each install
    syft_type: str = ""  # syft's name for these packages

    # Frameworks and tests
    frameworks: Mapping[str, str] = {}  # by purpose, the names of packages with spaces between
    test_frameworks: tuple[str, ...] = ()
    test_cases: tuple[bytes, ...] = ()  # regular expressions that match once for each test
    test_signs: Mapping[bytes, str] = {}  # text in a test file that shows its framework
    tests_in_source: bool = False  # unit tests lie in the files that they test

    # Native code
    compiled_packages: str = ""  # with spaces between
    build_helpers: Collection[str] = ()  # a package that needs one of these is compiled
    platform_package: str = "(?!)"  # a regular expression for the name of a package of one platform's binaries
    native_settings: tuple[str, ...] = ()  # the tools and backends in a manifest that compile code
    native_endings: tuple[str, ...] = ()

    # Workspaces
    workspace_manifest: str = ""
    workspace_lists: tuple[str, ...] = ()  # other JSON or YAML files that list workspaces under `packages`
    uses_workspace: Callable[[str, Manifest | None], bool] = lambda spec, member: True  # and not the registry

    # Imports
    unparsed_languages: tuple[str, ...] = ()  # they can import these packages, but gather has no grammar for them
    import_resolver: Callable[[SourceTree], ImportResolver] | None = None
    imported_pins: Callable[[Inventory, ProjectCode], ImportedPins] | None = None
    project_folder: Callable[[str], str] = folder_of  # of one of an inventory's `roots`
    pin_lists: Sequence[str] = ()  # the managers whose files are lists of pins, which may have no edges
    names: ModuleNames = ModuleNames()
