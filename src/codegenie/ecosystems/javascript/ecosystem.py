"""The record of the npm ecosystem and its package managers."""

from typing import TYPE_CHECKING

from codegenie.ecosystems.contract import Claimed, Ecosystem, Inventories, Manager
from codegenie.ecosystems.javascript.logs import LOGS
from codegenie.ecosystems.model import Inventory, Method
from codegenie.ecosystems.versions import Scheme
from codegenie.repo.files import Files

if TYPE_CHECKING:
    from codegenie.ecosystems.layout import Layout
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project
    from codegenie.ecosystems.workarea import WorkArea
    from codegenie.sandbox.access import Access


def _layout() -> "Layout":
    from codegenie.ecosystems.javascript import layout

    return layout


def _scheme() -> Scheme:
    from codegenie.ecosystems.javascript import semver

    return semver


def _profile() -> "LanguageProfile":
    from codegenie.ecosystems.javascript.profile import PROFILE

    return PROFILE


def _why_unlocked(files: Files, path: str) -> str | None:
    from codegenie.ecosystems.javascript.manifests import why_unlocked

    return why_unlocked(files, path)


def _runtime_access() -> "Access":
    from codegenie.ecosystems.javascript.access import runtime

    return runtime()


def _registry_access() -> "Access":
    from codegenie.ecosystems.javascript.access import registry

    return registry()


def _read_npm(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.npm.reader import read

    return claimed.each(read)


def _open_npm(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.javascript.npm.project import open_project

    return open_project(area, inventory)


def _read_yarn(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.yarn.reader import load

    return claimed.each(lambda files, path: load(files, path).inventory())


def _open_yarn(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.javascript.yarn.project import open_project

    return open_project(area, inventory)


def _read_pnpm(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.pnpm.reader import load

    return claimed.each(lambda files, path: load(files, path).inventory())


def _open_pnpm(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.javascript.pnpm.project import open_project

    return open_project(area, inventory)


def _read_bun(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.javascript.bun import read

    return claimed.each(read)


def _declared_ranges(data: bytes | None) -> dict[str, str]:
    from codegenie.ecosystems.javascript.manifests import table
    from codegenie.ecosystems.javascript.runner import parse_manifest

    manifest = parse_manifest(data)
    return table(manifest, "devDependencies") | table(manifest, "dependencies")


def _check_node() -> str:
    from codegenie.ecosystems.javascript.settings import Toolchain

    toolchain = Toolchain.find()
    return f"Node {toolchain.node_version} at {toolchain.node}, npm {toolchain.npm_version}"


def _check_registry() -> str:
    from codegenie.ecosystems.javascript.registry import check_reachable

    return check_reachable()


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
    logs=LOGS,
    runtime_advice="--engines ignore permits it",
    project_files=("package.json",),
    managers=(
        Manager("npm", r"package-lock\.json|npm-shrinkwrap\.json", _read_npm, frozenset(Method), _open_npm),
        Manager("yarn", r"yarn\.lock", _read_yarn, frozenset(Method), _open_yarn),
        Manager("pnpm", r"pnpm-lock\.yaml", _read_pnpm, frozenset(Method), _open_pnpm),
        Manager("bun", r"bun\.lock", _read_bun),
    ),
    manifests=("package.json",),
    why_unlocked=_why_unlocked,
    toolchain_checks={"node": _check_node},
    registry_checks={"registry": _check_registry},
    language="javascript",
    generated_folders=("node_modules",),
    runtime_access=_runtime_access,
    registry_access=_registry_access,
)
