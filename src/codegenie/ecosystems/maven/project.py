"""Opens a Maven build for `fix`."""

from contextlib import closing

from codegenie.ecosystems.maven import toolchain
from codegenie.ecosystems.maven.bytecode import Bytecode
from codegenie.ecosystems.maven.client import MavenClient
from codegenie.ecosystems.maven.effective import Models
from codegenie.ecosystems.maven.installed_jdks import usual_version
from codegenie.ecosystems.maven.reactor import Poms, Reactor
from codegenie.ecosystems.maven.registry import Releases
from codegenie.ecosystems.maven.relay import Relay
from codegenie.ecosystems.maven.repository import Repository
from codegenie.ecosystems.maven.resolver import MavenResolver
from codegenie.ecosystems.maven.runner import MavenRunner
from codegenie.ecosystems.maven.settings import WITHHELD, MavenSettings, maven_home
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Project, WorkArea


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    settings, reactor = MavenSettings.load(usual_version()), Reactor.read(Poms(area.files), inventory.file)
    repository = Repository(settings, reactor.repositories(), area.grants.download_hosts, area.now)
    area.closing.callback(repository.close)
    jdk = toolchain.provide_jdk(area.runtime, area.channel)
    wanted = toolchain.wrapper_version(area.files, inventory.folder)
    # A fetched Maven serves every project, so it never comes from a repository that one of them names.
    with closing(Repository(settings, (), area.grants.download_hosts, area.now)) as users_own:
        maven = toolchain.provide_maven(wanted, maven_home(), users_own, area.say)
    relay = Relay(repository)
    area.closing.callback(relay.close)
    models = Models(repository, reactor.invocation(settings.invocation))
    releases = Releases(repository, models, area.cutoff)
    resolver = MavenResolver(area, inventory, models, settings.properties, releases, Bytecode(repository))
    client = MavenClient(area, inventory.folder, jdk, maven, relay, *_users_choices(settings, reactor))
    runner = MavenRunner(client, repository, models, resolver.planning_graph)
    return Project(releases, resolver, runner, jdk.version, resolver.published)


def _users_choices(settings: MavenSettings, reactor: Reactor) -> tuple[list[str], dict[str, str]]:
    """Maven's arguments, and the properties of its settings. One whose value is withheld can only turn a profile on."""
    profiles = [each for module in reactor.modules.values() for pom in reactor.lineage(module) for each in pom.profiles]
    switches = {each.activation.get("property.name", "").removeprefix("!") for each in profiles}
    ids = sorted(id for id in settings.invocation.chosen if any(id.lstrip("!") == each.id for each in profiles))
    defined, properties = (
        {name: value for name, value in each.items() if value != WITHHELD or name in switches}
        for each in (settings.invocation.defined, settings.properties)
    )
    arguments = [f"-D{name}={value}" for name, value in defined.items()]
    return [*arguments, *([f"-P{','.join(ids)}"] if ids else [])], properties
