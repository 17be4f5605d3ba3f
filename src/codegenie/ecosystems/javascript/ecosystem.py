"""The record of the npm ecosystem and its package managers."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from codegenie.ecosystems.contract import Claimed, Ecosystem, Inventories, LogPatterns, Machine, Manager, Recognised
from codegenie.ecosystems.model import Inventory, Method, Scheme
from codegenie.repo.files import Files

if TYPE_CHECKING:
    from codegenie.ecosystems.commands import CommandRules
    from codegenie.ecosystems.layout import Layout
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project, WorkArea
    from codegenie.ecosystems.runtimes import Runtimes

# Of npm, yarn, pnpm, node-gyp, tsc and the test runners.
_LOGS = LogPatterns(
    prefix=r"npm (error|ERR!)|➤ YN\d+: (│ )?\S+ STD(OUT|ERR)|\S+ (pre|post)?install:",
    noise=r"^\s+at .*node_modules/|"
    r"\bnode:[\w/]+:\d+:\d+\)?$|^npm (warn|WARN|notice)|Log files were not"
    r"|^\s*gyp (info|http|verb) |^\s*duration_ms: ",
    failures_heading=r"^\s*(✖ failing tests:|⎯+ (Failed (Tests|Suites)|Unhandled Errors|Startup Error)|\d+ failing)",
    failed_test=r"^\s*(✖|✘ \[fail\]|● (?!Console))",
    compile_error=r"\berror TS\d+:",
    install_error=r"^\s*gyp ERR! stack ",
    fatal=r"^FATAL ERROR: ",
    outgrown=(
        (r"node_modules/\S+\.d\.[cm]?ts\b.*TS\d+|TS(2307|7016)\b", "typescript"),
        (r"(Cannot find module|ENOENT.*) 'node:|Cannot find module '.*' from '\S*node_modules", "jest"),
        (r"Jest encountered an unexpected token", "jest"),
    ),
    needs_older=(
        (r"primordials is not defined", "10"),
        (r"ERR_OSSL_EVP_UNSUPPORTED|digital envelope routines::unsupported", "16"),
        (r"crypto\.create(?:C|Dec)ipher is not a function|Unexpected identifier 'assert'", "20"),
    ),
    needs_newer=(
        (r'"node" is incompatible with this module\. Expected version "(?:>= ?|\^)(\d+)', ""),
        (r"\b(?:structuredClone|ReadableStream) is not defined|No such built-in module: node:test", "18"),
        (r"Unexpected token '(?:\?\?|\|\||&&)='|Cannot find module 'node:\w+'|\.replaceAll is not a function", "16"),
        (r"Unexpected token '\?'", "14"),
    ),
)


def _layout() -> "Layout":
    from codegenie.ecosystems.javascript.layout import NodeLayout

    return NodeLayout()


def _scheme() -> Scheme:
    from codegenie.ecosystems.javascript import semver

    return semver


def _profile() -> "LanguageProfile":
    from codegenie.ecosystems.javascript.profile import PROFILE

    return PROFILE


def _why_unlocked(files: Files, path: str) -> str | None:
    from codegenie.ecosystems.javascript.manifests import why_unlocked

    return why_unlocked(files, path)


def _commands() -> "CommandRules":
    from codegenie.ecosystems.javascript.commands import RULES

    return RULES


def _runtimes() -> "Runtimes":
    from codegenie.ecosystems.javascript.nodes import NODE

    return NODE


def _machine() -> Machine:
    from codegenie.ecosystems.javascript import machine

    return machine


def _open_project(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.javascript.bun.project import open_project as open_bun
    from codegenie.ecosystems.javascript.npm.project import open_project as open_npm
    from codegenie.ecosystems.javascript.pnpm.project import open_project as open_pnpm
    from codegenie.ecosystems.javascript.rush.project import open_project as open_rush
    from codegenie.ecosystems.javascript.unlocked.project import open_project as open_unlocked
    from codegenie.ecosystems.javascript.yarn.project import open_project as open_yarn

    if inventory.file in inventory.manifests:
        return open_unlocked(area, inventory)
    if inventory.home is not None:
        return open_rush(area, inventory)
    return {"npm": open_npm, "yarn": open_yarn, "pnpm": open_pnpm, "bun": open_bun}[inventory.manager](area, inventory)


def _each(claimed: Claimed, read: Callable[[Files, str], Inventory | None]) -> Inventories:
    """Reads each lockfile as a project of its own, or as that of the Rush repository that keeps it."""
    from codegenie.ecosystems.javascript.rush.layout import layout_of

    def read_one(files: Files, path: str) -> Inventory | None:
        if (layout := layout_of(files, path)) is None:
            return read(files, path)
        from codegenie.ecosystems.javascript.rush import reader

        return reader.read(layout, read)

    return claimed.each(read_one)


def _read_npm(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.npm.reader import read

    return _each(claimed, read)


def _read_yarn(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.yarn.reader import ParsedYarn

    return _each(claimed, lambda files, path: ParsedYarn(files, path).inventory())


def _read_pnpm(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.pnpm.reader import ParsedPnpm

    return _each(claimed, lambda files, path: ParsedPnpm(files, path).inventory())


def _read_bun(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.bun.reader import ParsedBun

    return claimed.each(lambda files, path: ParsedBun(files, path).inventory())


def _read_unlocked(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.unlocked.reader import read

    return read(claimed)


def _manager(name: str, files: str, read: Callable[[Claimed], Inventories]) -> Manager:
    return Manager(name, files, read, frozenset(Method), _open_project, follows=True)


def _declared_ranges(data: bytes | None) -> dict[str, str]:
    from codegenie.ecosystems.javascript.manifests import parse_manifest, table

    manifest = parse_manifest(data)
    return table(manifest, "devDependencies") | table(manifest, "dependencies")


def _recognise(path: str, text: str) -> Recognised | None:
    is_for_deno = path.rpartition("/")[2].lower() in ("deno.json", "deno.jsonc")
    return "not read" if is_for_deno and ('"npm:' in text or '"jsr:' in text) else None


JAVASCRIPT = Ecosystem(
    name="npm",
    purl_type="npm",
    runtime="Node",
    engines_field="engines",
    normalise=lambda name: name,  # JSONStream and jsonstream are two packages
    one_spelling=True,
    load_scheme=_scheme,
    load_profile=_profile,
    load_layout=_layout,
    declared_ranges=_declared_ranges,
    logs=_LOGS,
    project_files=("package.json",),
    typed_by=lambda name: (f"@types/{name.removeprefix('@').replace('/', '__')}", "typescript"),
    managers=(
        _manager("npm", r"package-lock\.json|npm-shrinkwrap\.json", _read_npm),
        _manager("yarn", r"yarn\.lock", _read_yarn),
        _manager("pnpm", r"pnpm-lock\.yaml", _read_pnpm),
        _manager("bun", r"bun\.lock", _read_bun),
    ),
    manifests=("package.json",),
    why_unlocked=_why_unlocked,
    read_unlocked=_read_unlocked,
    recognise=_recognise,
    language="javascript",
    always_synced=True,
    generated_folders=("node_modules",),
    load_machine=_machine,
    load_commands=_commands,
    load_runtimes=_runtimes,
)
