"""Puts together what `fix` needs for a JavaScript project, whichever its manager."""

from collections.abc import Mapping
from typing import Any

from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.javascript import ages, manifests
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.runner import NodeRunner
from codegenie.ecosystems.project import Project, Resolver


def assemble(
    registry: NpmRegistry, resolver: Resolver[Any], runner: NodeRunner, own: Mapping[str, Document]
) -> Project:
    """`own` are the manifests of the project and its workspaces, by location."""
    area, client = runner.area, runner.client
    limits = ages.limits(area, client.name, client.settings, runner.project_folder)
    published = manifests.published(area.files, own)
    return Project(registry, resolver, runner, client.toolchain.node_version, published, limits)
