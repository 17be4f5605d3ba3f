"""Installs with yarn, and puts together what `fix` needs for one of its projects."""

import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.javascript import manifests, tools
from codegenie.ecosystems.javascript.downloads import Commits, mirrored
from codegenie.ecosystems.javascript.manifests import MANIFEST, parse_manifest, table
from codegenie.ecosystems.javascript.registry import open_registry
from codegenie.ecosystems.javascript.runner import GYP, INSTALL_SCRIPTS, NodeRunner, assemble, pin_of
from codegenie.ecosystems.javascript.yarn.client import BerryClient, ClassicClient, Mirror, as_npmrc, classic_registries
from codegenie.ecosystems.javascript.yarn.reader import ParsedYarn
from codegenie.ecosystems.javascript.yarn.resolver import BerryResolver, ClassicResolver
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Installed, Project, Tree, WorkArea
from codegenie.sandbox.job import Run
from codegenie.sandbox.scratch import read_left_behind
from codegenie.text.textfile import MAX_BYTES, decode

# The releases that write each version of berry's lockfile.
_WRITERS = {4: ">=2.4 <3.1", 5: "3.1.x", 6: "^3.2", 8: ">=4 <4.14", 9: ">=4.14 <4.15", 10: "^4.15"}
_ARCHIVE_URL = re.compile(r'(?<=__archiveUrl=)[^"&\s]+')
_HARD_LINKS = re.compile(rb"nodeLinker\W+pnpm|hardlinks-global")


@dataclass
class ClassicRunner(NodeRunner):
    mirror: Mirror

    def install_packages(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        name = tree.inventory.file
        with self.in_place(tree.files, {name: self.mirror.served(decode(name, tree.files[name]).readable).encode()}):
            run = self.download("install", "--frozen-lockfile", "--disable-pnp")
        return " ".join(["yarn install --frozen-lockfile", *self.client.flags]), run

    def scripts_command(self, installed: Installed) -> str | None:
        if self.ignores_scripts:
            return None
        built = [place for place, _, has_scripts in self.packages_in(installed.folders) if has_scripts]
        built += [p for p, own in self.scripts.items() if "install" not in own and (self.root / p / GYP).exists()]
        return self.rebuilt_by_npm(built)

    def notes(self, overridden: bool) -> list[str]:
        mirrored = b"yarn-offline-mirror" in (read_left_behind(self.root / ".yarnrc", MAX_BYTES) or b"")
        advice = "run `yarn install` to refresh the offline mirror."
        return super().notes(overridden) + ([advice] if mirrored else [])


@dataclass
class BerryRunner(NodeRunner):
    store_folder = "node_modules/.store"
    version: str

    def install_packages(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        name, urls = tree.inventory.file, mirrored(self.source.downloads(), self.registry)
        text = decode(name, tree.files[name]).readable
        served = _ARCHIVE_URL.sub(lambda url: quote(urls.get(unquote(url[0]), ""), safe="") or url[0], text)
        mode = "--skip-builds" if self.version.startswith("2.") else "--mode=skip-build"
        with self.in_place(tree.files, {name: served.encode()} if urls else {}):
            return "yarn install --immutable", self.download("install", "--immutable", mode)

    def copies_on_disk(self) -> Iterator[tuple[str, Pin, bool]]:
        yield from super().copies_on_disk()
        yield from self.packages_in(f"{place}/package" for place in self.store())
        yield from self._plug_n_play()

    def scripts_command(self, installed: Installed) -> str | None:
        needed = installed.has_scripts or self.own_install_scripts()
        return "YARN_ENABLE_NETWORK=0 yarn install --immutable --inline-builds" if needed else None

    def hints(self, run: Run) -> list[str]:
        unset = re.findall(r"Environment variable not found \((\w+)\)", run.output)
        advice = "A repository is not given your environment; pass --env {0}=VALUE, or write ${{{0}:-}} in .yarnrc.yml."
        return super().hints(run) + [advice.format(name) for name in unset]

    def node(self, program: Path | None = None) -> list[str]:
        return ["yarn", "exec", str(program)] if program else ["yarn", "node"]

    def notes(self, overridden: bool) -> list[str]:
        prefix = posixpath.relpath(f"{self.folder or '.'}/.yarn/cache", self.area.prefix or ".")
        committed = any(path.startswith(prefix) and path.endswith(".zip") for path in self.area.files.paths)
        advice = "the repository commits yarn's cache; run `yarn install` on the branch and commit what it changes."
        return super().notes(overridden) + ([advice] if committed else [])

    def _plug_n_play(self) -> Iterator[tuple[str, Pin, bool]]:
        """The packages in Plug'n'Play's archives. One with peers is also seen at a virtual path, which comes last."""
        data = parse_manifest(read_left_behind(self.root / ".pnp.data.json", MAX_BYTES))
        places = [
            posixpath.normpath(package["packageLocation"])
            for _, references in data.get("packageRegistryData", ())
            for _, package in references
            if package.get("linkType") == "HARD" or "/node_modules/" in package["packageLocation"]
        ]
        for place in sorted(set(places), key=lambda place: ("virtual_" in place, place)):
            archive, zipped, inside = _real_path(place).partition(".zip/")
            if not zipped:
                yield from ((place, pin, scripts) for _, pin, scripts in self.packages_in([archive]))
            elif (path := self.root / f"{archive}.zip").is_file():
                try:
                    with zipfile.ZipFile(path) as opened, opened.open(f"{inside}/{MANIFEST}") as file:
                        manifest = parse_manifest(file.read(MAX_BYTES))
                except (zipfile.BadZipFile, KeyError):  # the comparison with the lockfile reports it as missing
                    continue
                if pin := pin_of(place, manifest):
                    yield place, pin, bool(INSTALL_SCRIPTS & table(manifest, "scripts").keys())


def _real_path(place: str) -> str:
    """Resolves a virtual path: `.yarn/__virtual__/NAME/N/REST` stands for REST, N folders above `.yarn`."""
    parts = place.split("/")
    at = next((n for n, part in enumerate(parts) if part in ("__virtual__", "$$virtual")), None)
    if at is None or len(parts) < at + 4:
        return place
    return posixpath.normpath("/".join([*parts[:at], *[".."] * int(parts[at + 2]), *parts[at + 3 :]]))


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = ParsedYarn(area.files, inventory.file)
    manifests.require_root(inventory, source.manifests)
    return (_berry if source.berry else _classic)(area, source, inventory)


def _classic(area: WorkArea, source: ParsedYarn, inventory: Inventory) -> Project:
    client = ClassicClient(area, runs_code=any(package.source == "other" for package in inventory.packages.values()))
    tools.provide(area, client, "yarn", "^1.12", tools.declared(source.root, "yarn"))
    yarnrc = documents.text(area.files, posixpath.join(source.folder, ".yarnrc"))
    own = classic_registries(yarnrc.readable) if yarnrc else {}
    registry, npmrc = open_registry(area, client.settings, source.folder, own)
    if yarnrc and re.search(r"""(?m)^"?(--install\.)?ignore-scripts"? "?true""", yarnrc.readable):
        npmrc["ignore-scripts"] = "true"
    commits = Commits(area, source.addresses())
    client.add_commits(commits.access)
    mirror = Mirror(client, registry, source, commits.forge_archives)
    resolver = ClassicResolver(area, client, registry, source, ParsedYarn, mirror)
    return assemble(registry, resolver, ClassicRunner(area, client, source, npmrc, registry, mirror), resolver.mend)


def _berry(area: WorkArea, source: ParsedYarn, inventory: Inventory) -> Project:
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
    client.add_commits(Commits(area, source.addresses()).access)
    resolver = BerryResolver(area, client, registry, source, ParsedYarn, version)
    return assemble(registry, resolver, BerryRunner(area, client, source, npmrc, registry, version), resolver.mend)


def runs_code(source: ParsedYarn, inventory: Inventory, yarnrcs: Sequence[Path]) -> bool:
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
