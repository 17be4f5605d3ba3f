"""Puts together what `fix` needs for one npm project."""

import posixpath

from codegenie.ecosystems.javascript import manifests
from codegenie.ecosystems.javascript.npm import reader
from codegenie.ecosystems.javascript.npm.client import NpmClient
from codegenie.ecosystems.javascript.npm.resolver import NpmResolver
from codegenie.ecosystems.javascript.npm.runner import NpmRunner
from codegenie.ecosystems.javascript.project import assemble
from codegenie.ecosystems.javascript.registry import open_registry
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Project
from codegenie.ecosystems.workarea import WorkArea


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    folder = posixpath.dirname(inventory.file)
    source = reader.load(area.files, folder)
    assert source
    manifests.require_root(inventory, source.manifests)
    client = NpmClient(area.box, area.grants)
    registry, npmrc = open_registry(area, client.settings, folder)
    return assemble(registry, NpmResolver(area, client, registry, source), NpmRunner(area, client, source, npmrc))
