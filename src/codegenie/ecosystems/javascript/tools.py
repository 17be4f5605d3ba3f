"""Finds the release of a package manager that a project needs: in the cache, on PATH, or in the user's registry."""

import io
import os
import platform
import posixpath
import shutil
import sys
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from codegenie.ecosystems.cache import cache_folder, cached_tool, newest_settled, tools_folder
from codegenie.ecosystems.javascript import nodes, semver
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.installs import global_tools
from codegenie.ecosystems.javascript.manifests import MANIFEST, parse_manifest, table
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.project import WorkArea
from codegenie.errors import Unavailable
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.text.jsontext import Object
from codegenie.text.textfile import MAX_BYTES

_NATIVE = "@pnpm/exe."


def declared(root: Object, manager: str) -> list[str]:
    """The ranges that package.json gives for the manager, the most exact first."""
    name, _, version = str(root.get("packageManager")).partition("+")[0].partition("@")
    found = [version if name == manager else "", table(root, "volta").get(manager), table(root, "engines").get(manager)]
    return [spec for spec in found if spec and semver.is_range(spec)]


def provide(area: WorkArea, client: NodeClient, package: str, keeps_format: str, preferred: Sequence[str]) -> str:
    """Adds the manager to `client`, and gives its version. A preferred range counts only within `keeps_format`."""
    causes = []
    for spec in [*preferred, "*"]:
        try:
            folder = _find_for_any_node(area, client, package, [spec, keeps_format])
        except Refused as refusal:
            causes.append(str(refusal))
            continue
        manifest = _manifest(folder)
        client.add_manager(
            folder,
            table(manifest, "bin") or {client.name: f"bin/{client.name}"},
            table(manifest, "engines").get("node", ""),
        )
        if causes:
            area.say(f"Using {client.name} {manifest['version']}, since {causes[0]}")
        return str(manifest["version"])
    raise Unavailable(
        f"{client.name} {keeps_format} is needed, but {causes[-1]}; "
        f"install it with `npm install --global '{package}@{keeps_format}'`, or use a later Node"
    )


def provide_npm(area: WorkArea, client: NodeClient, has_workspaces: bool) -> None:
    """Gives the project's scripts the npm that it names, if that is not the one that came with its Node."""
    ranges = [area.runtime.manager or "*", ">=7" if has_workspaces else "*"]
    if all(semver.satisfies(client.toolchain.npm_version, spec) for spec in ranges):
        return
    try:
        folder = _find(area, client, "npm", ranges, client.toolchain.version)
    except Refused as refusal:
        area.say(f"Using npm {client.toolchain.npm_version}, since {refusal}")
    else:
        client.use_npm(folder, locks=semver.satisfies(str(_manifest(folder)["version"]), nodes.LOCKING_NPM))


def add_global_tools(area: WorkArea, client: NodeClient) -> None:
    """Installs the programs that the project's own test job installs globally, without their scripts."""
    if not (wanted := global_tools(area.installs)):
        return
    (prefix := client.tools / "global").mkdir(exist_ok=True)
    try:
        _install(area, client, list(wanted.values()), prefix, area.cutoff)
    except Refused as refusal:
        area.say(f"Going on without {', '.join(wanted)}, which cannot be installed: {refusal}")
        return
    for name in wanted:
        folder = prefix / "node_modules" / name
        declared = _manifest(folder).get("bin")
        programs = {name.rpartition("/")[2]: declared} if isinstance(declared, str) else table(declared)
        free = {k: v for k, v in programs.items() if "/" not in k and not os.path.lexists(client.tools / "bin" / k)}
        client.add_programs(folder, free)


def provide_with_dependencies(area: WorkArea, client: NodeClient, program: str, pin: Pin) -> None:
    """Adds one release of a tool that, unlike a manager, does not bundle the packages that it needs."""

    def is_it(folder: Path) -> bool:
        return (_manifest(folder).get("name"), _manifest(folder).get("version")) == pin

    def fill(folder: Path) -> None:
        area.say(f"Fetching {program} {pin.version}")
        with closing(NpmRegistry(client.settings, {}, area.grants.download_hosts)) as registry:
            dates = [release.published for release in registry.matching(*pin) if release.published]
        # The project names this release, however new. Its other parts are published within the hour.
        _install(area, client, [str(pin)], folder, max([area.cutoff, *(date + timedelta(hours=1) for date in dates)]))

    if folder := next(filter(is_it, _installed_copies(program)), None):
        package = ""
    else:
        try:
            folder, package = cached_tool(f"{program}-{pin.version}", fill), f"node_modules/{pin.name}"
        except Refused as refusal:
            raise Unavailable(f"{pin} is needed, and cannot be installed: {refusal}") from refusal
    client.add_manager(folder, {program: posixpath.join(package, table(_manifest(folder / package), "bin")[program])})


def _install(area: WorkArea, client: NodeClient, packages: Sequence[str], prefix: Path, before: datetime) -> None:
    """Puts the registry's packages in a folder's `node_modules`, without running their scripts. Raises Refused."""
    cache = cache_folder("npm")
    flags = ["--ignore-scripts", "--script-shell=true", "--no-audit", "--no-fund", "--legacy-peer-deps", "--prefix=."]
    argv = [*client.locking_npm, "install", *flags, f"--before={before.isoformat()}", f"--cache={cache}", *packages]
    with area.box.view() as view:
        if not (run := client.online(view, "", argv, cache)).ok:
            raise Refused(run.output.strip()[-300:])
        shutil.move(view.tree / "node_modules", prefix / "node_modules")


def _find_for_any_node(area: WorkArea, client: NodeClient, package: str, ranges: Sequence[str]) -> Path:
    """A release that runs on the project's Node, or if that is an old one, on a recent Node."""
    try:
        return _find(area, client, package, ranges, client.toolchain.version)
    except Refused:
        if client.recent == client.toolchain:
            raise
    return _find(area, client, package, ranges, client.recent.version)


def _find(area: WorkArea, client: NodeClient, package: str, ranges: Sequence[str], node: str) -> Path:
    def suits(version: str, engines: str | None) -> bool:
        return all(semver.satisfies(version, spec) for spec in ranges) and semver.accepts(engines or "", node)

    for folder in _installed_copies(client.name):
        manifest = _manifest(folder)
        version, engines = str(manifest.get("version")), table(manifest, "engines").get("node")
        if manifest.get("name") == package and suits(version, engines):
            return folder
    # The project's .npmrc has no say in where a tool for the shared cache comes from.
    with closing(NpmRegistry(client.settings, {}, area.grants.download_hosts)) as registry:
        releases = [r for r in registry.matching(package, ranges[-1]) if suits(r.version, r.engines)]
        if not releases:
            wanted = " and ".join(spec for spec in ranges if spec != "*")
            raise Refused(f"the registry has no release of {package} that is {wanted} and runs on Node {node}")
        pin = Pin(package, newest_settled(releases, area.cutoff).version)
        area.say(f"Fetching {client.name} {pin.version}")
        return cached_tool(f"{client.name}-{pin.version}", lambda folder: _fetch(registry, pin, folder))


def _fetch(registry: NpmRegistry, pin: Pin, folder: Path) -> None:
    """Unpacks a manager. From 12 on, pnpm is a native program in a package of its own, which replaces a stand-in."""
    _unpack(registry.archive(pin), folder)
    builds = table(_manifest(folder), "optionalDependencies")
    if not any(name.startswith(_NATIVE) for name in builds):
        return
    machine = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
    name = f"{_NATIVE}{sys.platform}-{machine}{'-musl' if musl else ''}"
    releases = registry.matching(name, builds[name]) if name in builds else []
    if not releases:
        raise Refused(f"the registry has no build of {pin} for this machine")
    _unpack(registry.archive(Pin(name, releases[-1].version)), folder / "native")
    (folder / "native/pnpm").replace(folder / "pnpm")


def _installed_copies(name: str) -> Iterator[Path]:
    cached = tools_folder().glob(f"{name}-*")
    yield from sorted(cached, key=lambda folder: semver.key(folder.name.partition("-")[2]), reverse=True)
    for folder in os.get_exec_path():
        if Path(folder).is_absolute() and (program := shutil.which(name, path=folder)):
            yield Path(program).resolve().parent.parent


def _manifest(folder: Path) -> Object:
    return parse_manifest(read_left_behind(folder / MANIFEST, MAX_BYTES))


def _unpack(data: bytes, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                name = member.name.partition("/")[2]
                put(folder, name, content.read())
                (folder / name).chmod(0o755 if member.mode & 0o111 else 0o644)
