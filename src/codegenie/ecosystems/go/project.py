"""Opens a Go project for `fix`."""

from codegenie.ecosystems.go import versions
from codegenie.ecosystems.go.client import GoClient
from codegenie.ecosystems.go.proxy import Proxy
from codegenie.ecosystems.go.registry import GoRegistry
from codegenie.ecosystems.go.resolver import GoResolver
from codegenie.ecosystems.go.runner import GoRunner, stdlib_of
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Project, WorkArea


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    client = GoClient(area.box, area.grants, area.channel, area.cache("go", runs_code=True))
    # As the go command does, it gives way to a later toolchain that the project's files name.
    go, named = client.provide(area.runtime._replace(allowed="")), stdlib_of(inventory)
    if versions.key(go.version) < versions.key(named):
        go = client.standing_for(named)
    proxy = Proxy(more_hosts=lambda: area.grants.download_hosts)  # its default comes from a toolchain
    area.closing.callback(proxy.close)
    resolver = GoResolver(area, inventory, client, proxy)
    excluded = {pair for module in resolver.group.modules for pair in module.mod.excludes}
    registry = GoRegistry(proxy, excluded)
    runner = GoRunner(area, client, registry, resolver.group, inventory, go)
    return Project(registry, resolver, runner, go.version, mend=resolver.mend)
