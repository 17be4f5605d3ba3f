"""Puts together what `fix` needs for one npm project."""

import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from codegenie.ecosystems.files import Files
from codegenie.ecosystems.npm import reader
from codegenie.ecosystems.npm.client import Client
from codegenie.ecosystems.npm.editor import Editor
from codegenie.ecosystems.npm.registry import Registry
from codegenie.ecosystems.npm.runner import Runner
from codegenie.ecosystems.npm.settings import parse_npmrc
from codegenie.errors import BadInput


@dataclass(frozen=True)
class Project:
    registry: Registry
    editor: Editor
    runner: Runner
    runtime: str  # the version of Node that the tests run on
    is_library: bool


@contextmanager
def open_project(
    client: Client, files: Files, lockfile: str, checkout: Path, prefix: str, cutoff: datetime
) -> Iterator[Project]:
    """`files` are those at `prefix` in `checkout`."""
    folder = posixpath.dirname(lockfile)
    source = reader.load(files, folder)
    if source is None or "" not in source.manifests:
        raise BadInput(f"{lockfile} has no readable package.json beside it; commit one and run again")
    root = source.manifests[""].value
    npmrc_path = posixpath.join(folder, ".npmrc")
    npmrc = parse_npmrc(npmrc_path, files.read(npmrc_path) or b"", client.grants.env)
    place = posixpath.join(prefix, folder).rstrip("/")
    published = any(
        not manifest.value.get("private") and manifest.value.keys() & {"main", "exports", "bin", "files"}
        for manifest in source.manifests.values()
    )
    with closing(Registry(client.settings, npmrc, client.grants.download_hosts)) as registry:
        yield Project(
            registry,
            Editor(client, registry, source, checkout, place, cutoff),
            Runner(client, source, npmrc, checkout, place),
            client.toolchain.node_version,
            published or (not root.get("private") and "name" in root and "version" in root),
        )
