"""Puts together what `fix` needs for a JavaScript project, whichever its manager."""

from typing import Any

from codegenie.ecosystems.javascript import ages, manifests
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.runner import NodeRunner
from codegenie.ecosystems.project import Project, Resolver


def assemble(registry: NpmRegistry, resolver: Resolver[Any], runner: NodeRunner) -> Project:
    area, client, source = runner.area, runner.client, runner.source
    limits = ages.limits(area, client.name, client.settings, source.folder)
    published = manifests.published(area.files, source.manifests)
    return Project(registry, resolver, runner, client.toolchain.node_version, published, limits)
