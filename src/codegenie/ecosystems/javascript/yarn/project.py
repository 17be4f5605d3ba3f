"""Puts together what `fix` needs for one yarn project."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.javascript import manifests, tools
from codegenie.ecosystems.javascript.project import assemble
from codegenie.ecosystems.javascript.registry import open_registry
from codegenie.ecosystems.javascript.yarn import reader
from codegenie.ecosystems.javascript.yarn.client import BerryClient, ClassicClient, as_npmrc, classic_registries
from codegenie.ecosystems.javascript.yarn.mirror import Mirror
from codegenie.ecosystems.javascript.yarn.resolver import BerryResolver, ClassicResolver
from codegenie.ecosystems.javascript.yarn.runner import BerryRunner, ClassicRunner
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Project
from codegenie.ecosystems.workarea import WorkArea
from codegenie.sandbox.scratch import read_left_behind
from codegenie.text.textfile import MAX_BYTES

# The releases that write each version of berry's lockfile.
_WRITERS = {4: ">=2.4 <3.1", 5: "3.1.x", 6: "^3.2", 8: ">=4 <4.14", 9: ">=4.14 <4.15", 10: "^4.15"}
_HARD_LINKS = re.compile(rb"nodeLinker\W+pnpm|hardlinks-global")


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = reader.load(area.files, inventory.file)
    manifests.require_root(inventory, source.manifests)
    return (_berry if source.berry else _classic)(area, source, inventory)


def _classic(area: WorkArea, source: reader.ParsedYarn, inventory: Inventory) -> Project:
    client = ClassicClient(area, runs_code=any(package.source == "other" for package in inventory.packages.values()))
    tools.provide(area, client, "yarn", "^1.12", tools.declared(source.root, "yarn"))
    yarnrc = documents.text(area.files, posixpath.join(source.folder, ".yarnrc"))
    own = classic_registries(yarnrc.readable) if yarnrc else {}
    registry, npmrc = open_registry(area, client.settings, source.folder, own)
    if yarnrc and re.search(r"""(?m)^"?(--install\.)?ignore-scripts"? "?true""", yarnrc.readable):
        npmrc["ignore-scripts"] = "true"
    mirror = Mirror(client, registry, source.lock.file.readable)
    resolver = ClassicResolver(area, client, registry, source, reader.load, mirror)
    return assemble(registry, resolver, ClassicRunner(area, client, source, npmrc, mirror))


def _berry(area: WorkArea, source: reader.ParsedYarn, inventory: Inventory) -> Project:
    settings, place = source.settings.value if source.settings else {}, Path(area.place(source.folder))
    # Settings in the folders above count too.
    paths = [area.checkout / folder / ".yarnrc.yml" for folder in (place, *place.parents)]
    yarnrcs = b"\n".join(read_left_behind(path, MAX_BYTES) or b"" for path in paths)
    client = BerryClient(
        area, runs_code(source, inventory, paths), area.checkout / place, bool(_HARD_LINKS.search(yarnrcs))
    )
    named = re.findall(r"yarn-(\d[\w.-]*)\.c?js$", str(settings.get("yarnPath"))) + tools.declared(source.root, "yarn")
    writers = _WRITERS.get(source.berry_format, ">=2")
    version = tools.provide(area, client, "@yarnpkg/cli-dist", writers, named)
    registry, npmrc = open_registry(area, client.settings, source.folder, as_npmrc(settings, area.grants.env))
    resolver = BerryResolver(area, client, registry, source, reader.load, version)
    return assemble(registry, resolver, BerryRunner(area, client, source, npmrc, version))


def runs_code(source: reader.ParsedYarn, inventory: Inventory, yarnrcs: Sequence[Path]) -> bool:
    """Whether berry could run the repository's code while it downloads. A link or an escape may hide what says so."""
    settings = (read_left_behind(path, MAX_BYTES) or b"" for path in yarnrcs)
    return (
        any(package.source == "other" for package in inventory.packages.values())
        or any(path.is_symlink() for path in yarnrcs)
        or any(re.search(rb"plugins|enableConstraintsChecks|exec(:|%)|\\", data) for data in settings)
        # yarn resolves an `exec:` range, by running its script, even if the lockfile does not have it.
        or any(re.search(r"""(['"@:]|%3[Aa]|%40)exec(:[^'"]|%)""", _ranges(document)) for document in source.documents)
    )


def _ranges(document: Document) -> str:
    """A document's parsed text, without its scripts, whose names may look like an `exec:` range."""
    return str({key: value for key, value in document.value.items() if key != "scripts"})
