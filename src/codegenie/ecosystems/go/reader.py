"""Makes an inventory of Go modules. Their go.mod files give the versions, and the dependencies' own give the graph."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from codegenie.ecosystems import documents
from codegenie.ecosystems.contract import Claimed, Inventories
from codegenie.ecosystems.documents import noting
from codegenie.ecosystems.go import source, versions
from codegenie.ecosystems.go.modfile import Replace
from codegenie.ecosystems.go.modules import STDLIB, Code, Group, Module, groups, joined
from codegenie.ecosystems.go.proxy import Declared, Proxy
from codegenie.ecosystems.model import Edge, Inventory, Lines, Package, Pin, reachable
from codegenie.repo.files import Files, Unchecked


def read(claimed: Claimed) -> Inventories:
    problems: list[Unchecked] = []
    for group in groups(claimed.files, claimed.paths, problems):
        if (lookups := claimed.lookups_for(group.file)) is None:
            yield Reader(claimed.files, group, None).inventory()
            continue
        with closing(Proxy(lookups.offline, lambda: lookups.grants.download_hosts)) as proxy:
            yield Reader(claimed.files, group, proxy).inventory()
    yield from problems


class _Listed(NamedTuple):
    """A module in a build list, before any `replace`."""

    version: str
    file: str
    line: int


class Reader:
    def __init__(self, files: Files, group: Group, proxy: Proxy | None, code: dict[str, Code] | None = None) -> None:
        """`code` remembers the imports by folder, for one who reads the same sources again."""
        self._files, self._group, self._proxy, self._code = files, group, proxy, {} if code is None else code
        self._packages: dict[str, Package] = {}
        self._edges: dict[tuple[str, str], Edge] = {}
        self._lines: Lines = {}
        self._unchecked: list[Unchecked] = []
        self._warnings: list[str] = []
        self._imported: dict[Pin, list[tuple[str, int]]] = defaultdict(list)
        self._production: set[str] = set()
        self._is_all_read = True
        self._copies: dict[str, dict[str | None, list[str]]] = {}  # in each vendor folder, each module's Go files
        self._by_path = {module.path: module for module in group.modules}

    def inventory(self) -> Inventory:
        group = self._group
        for module in group.modules:
            place, engines = group.location(module), f">={module.mod.go}" if module.mod.go else None
            self._packages[place] = Package(place, module.mod.module or "(root)", "", "local", engines=engines)
        for module in group.modules:
            with noting(self._unchecked):
                self._add(module)
        packages = {
            place: replace(package, dev=package.source != "local" and place not in self._production)
            for place, package in self._packages.items()
        }
        has_code = any(module.sources for module in group.modules)
        return Inventory(
            ecosystem="Go",
            scheme=versions,
            manager="go",
            file=group.file,
            packages=packages,
            edges=tuple(self._edges.values()),
            unchecked=tuple(dict.fromkeys(self._unchecked)),
            manifests=(*group.works, *self._by_path),
            lines=lambda: self._lines,
            warnings=tuple(dict.fromkeys(self._warnings)),
            flat=True,
            imported=dict(self._imported) if has_code and self._is_all_read else None,
        )

    def _add(self, module: Module) -> None:
        own = self._group.location(module)
        if not module.mod.module:
            self._unchecked.append(Unchecked(module.path, None, "it has no `module` line; restore it, or add one"))
        vendor = self._group.vendor_folder(module, self._files)
        listed = self._build_list(module, vendor)
        places = {name: found for name, each in listed.items() if (found := self._places(module, name, each))}
        stdlib = self._add_stdlib(module)
        code = self._code_in(module.folder, module.sources)
        uses = self._uses(module, code, listed, places, stdlib)
        needs, is_known = self._needs(module, listed, places, vendor, uses)
        for name, needed in needs.items():
            for parent in (place for place in places[name] if self._packages[place].source == "registry"):
                for other, asked in needed.items():
                    for child in stdlib[:1] if other == STDLIB else places[other]:
                        self._link(module, parent, child, other, asked, listed, "prod")
        # Whatever the tests' own modules do not account for is in production.
        for_development = {name for name, use in uses.items() if use == "development"} if is_known else set()
        others = reachable(for_development, lambda name: needs.get(name, {}).keys() - {STDLIB})
        shipped = {name for name in places if name not in others or uses.get(name) == "product"}
        production = reachable(shipped, lambda name: needs.get(name, {}).keys() - {STDLIB})
        direct = {name for name, each in module.mod.requires.items() if not each.indirect} | uses.keys()
        needed_by_others = reachable(direct, lambda name: needs.get(name, {}))
        for name in sorted(places, key=lambda name: any(name in each for each in needs.values())):
            self._production.update(places[name] if name in production else ())
            if name in direct or name not in needed_by_others:
                needed_by_others |= reachable([name], lambda name: needs.get(name, {}))
                kind: Literal["prod", "dev"] = "dev" if name in for_development else "prod"
                for child in places[name]:
                    self._link(module, own, child, name, listed[name].version, listed, kind)

    def _code_in(self, folder: str, paths: list[str]) -> Code:
        if folder not in self._code:
            self._code[folder] = Code.of(self._files, paths)
        return self._code[folder]

    @cached_property
    def _shipped_packages(self) -> set[str]:
        """What the product imports, in any of the project's modules."""
        imports = (each for one in self._group.modules for each in self._code_in(one.folder, one.sources).imports)
        return {each.package for each in imports if each.use == "product"}

    def _build_list(self, module: Module, vendor: str | None) -> dict[str, _Listed]:
        mod = module.mod
        listed = {name: _Listed(each.version, module.path, each.at.line) for name, each in mod.requires.items()}
        for name in (name for name, each in listed.items() if (name, each.version) in mod.excludes):
            reason = f"v{listed[name].version} is both required and excluded; run `go mod tidy`"
            self._unchecked.append(Unchecked(module.path, name, reason))
        if vendor:
            copies = dict(self._lines_of(f"{vendor}/modules.txt", r"# (\S+) v(\S+)"))
            self._check_copies(module, vendor, listed, copies)
            return listed if module.work else {name: each for (name, _), each in copies.items()} | listed
        if mod.is_pruned or not listed:
            return listed
        # Only go.sum shows which of the other modules in the graph give a package to the build.
        sums = dict(self._lines_of(joined(module.folder, "go.sum"), r"(\S+) v([^\s/]+) h1:"))
        selected = self._selected(module, listed)
        if selected is None:
            reason = "before `go 1.17` it lists only some of its modules, so the others' versions are guessed from "
            self._unchecked.append(Unchecked(module.path, None, f"{reason}go.sum: {self._why_not_looked_up()}"))
            highest = {name: sums[name, version] for name, version in sorted(sums, key=lambda s: versions.key(s[1]))}
            return highest | listed
        for name, version in selected.items():
            if name not in listed or listed[name].version != version:
                if found := sums.get((name, version)):
                    listed[name] = found
                elif name in listed or not sums or module.replacement(name, version):
                    listed[name] = _Listed(version, module.path, listed[name].line if name in listed else 1)
        return listed

    def _lines_of(self, path: str, pattern: str) -> Iterator[tuple[tuple[str, str], _Listed]]:
        if file := documents.text(self._files, path):
            with documents.blaming(path):
                file.check_merged()
            for number, line in enumerate(file.readable.split("\n"), 1):
                if found := re.match(pattern, line):
                    yield (found[1], found[2]), _Listed(found[2], path, number)

    def _check_copies(
        self, module: Module, vendor: str, listed: Mapping[str, _Listed], copies: Mapping[tuple[str, str], _Listed]
    ) -> None:
        """A workspace's copies have the highest version that any of its modules asks for."""
        mods = [each.mod for each in self._group.modules if each is module or (each.work and each.work is module.work)]
        for name, version in copies:
            asked = [mod.requires[name].version for mod in mods if name in mod.requires]
            if (asked or module.mod.is_pruned) and version not in asked:
                reason = f"it has v{version}, which go.mod does not require; run `go mod vendor`"
                self._unchecked.append(Unchecked(f"{vendor}/modules.txt", name, reason))

    def _why_not_looked_up(self) -> str:
        return self._proxy.problem if self._proxy else "no proxy was asked"

    def _declared(self, module: Module, pins: set[Pin]) -> dict[Pin, Declared | None]:
        """What each release declares, or what its replacement does."""
        found: dict[Pin, Declared | None] = {}
        remote = {}
        for pin in pins:
            replaced = module.in_workspace(*pin) or module.replacement(*pin)
            if member := self._member(module, pin.name, replaced):
                found[pin] = Declared(
                    member.mod.go or "1.16.0", {n: r.version for n, r in member.mod.requires.items()}, []
                )
            elif replaced and not replaced[0].new_version:
                found[pin] = None
            else:
                remote[pin] = Pin(replaced[0].new_name, replaced[0].new_version) if replaced else pin
        known = self._proxy.known(remote.values()) if self._proxy else {}
        return found | {pin: known.get(real) for pin, real in remote.items()}

    def _member(self, module: Module, name: str, replaced: tuple[Replace, str] | None) -> Module | None:
        """The project's own module that stands for a required one."""
        if replaced and not replaced[0].new_version:
            return self._by_path.get(joined(posixpath.dirname(replaced[1]), f"{replaced[0].new_name}/go.mod"))
        siblings = (each for each in self._group.modules if each.work and each.work is module.work)
        return next((each for each in siblings if each.mod.module == name), None)

    def _graph(self, module: Module, listed: Mapping[str, _Listed], is_pruned: bool) -> dict[Pin, Declared | None]:
        """The go.mod files that the go command loads. It stops at one that lists all that its module needs."""
        graph = self._declared(module, {Pin(name, each.version) for name, each in listed.items()})
        opened = [each for each in graph.values() if each and not (is_pruned and each.is_pruned)]
        while opened:
            pins = {Pin(*pair) for each in opened for pair in each.requires.items() if pair not in module.mod.excludes}
            graph |= (new := self._declared(module, pins - graph.keys()))
            opened = list(filter(None, new.values()))
        return graph

    def _selected(self, module: Module, listed: Mapping[str, _Listed]) -> dict[str, str] | None:
        """Minimal version selection: the highest version that anything in the graph requires."""
        graph = self._graph(module, listed, is_pruned=False)
        if None in graph.values():
            return None
        pins = sorted(graph, key=lambda pin: versions.key(pin.version))
        return {name: version for name, version in pins if name != module.mod.module}

    def _places(self, module: Module, name: str, listed: _Listed) -> list[str]:
        """Adds what a listed module stands for: in its workspace, and on its own if that differs."""
        pin = Pin(name, listed.version)
        alone, shared = module.replacement(*pin), module.in_workspace(*pin)
        if member := self._member(module, name, shared or alone):
            self._check_folder(module, pin, shared or alone)
            return [self._group.location(member)]
        found = []
        for replaced in filter(None, (shared, alone)) if shared or alone else [None]:
            real, file, line = pin, listed.file, listed.line
            if replaced:
                real, file, line = Pin(replaced[0].new_name, replaced[0].new_version), replaced[1], replaced[0].at.line
            if replaced and not real.version:
                self._check_folder(module, pin, replaced)
            elif not versions.parse(real.version):
                self._unchecked.append(Unchecked(file, name, f"{real.version} is no version; run `go mod tidy`"))
            else:
                found.append(self._add_package(real, file, line))
                if real.name != name:
                    self._warnings.append(f"{file}: {real.name} replaces {name}, so only its own advisories count.")
        return found

    def _check_folder(self, module: Module, pin: Pin, replaced: tuple[Replace, str] | None) -> None:
        """A folder that replaces someone else's release may be a copy of it, with its flaws."""
        is_unpublished = re.fullmatch(r"0\.0\.0(-0+(10101000000)?-0+)?", pin.version)
        owner = module.mod.module.split("/")[:2]
        if not is_unpublished and pin.name.split("/")[: len(owner)] != owner:
            folder = f"the folder {replaced[0].new_name}" if replaced else "a folder of the workspace"
            reason = f"{folder} replaces v{pin.version}, and what it holds is not known"
            self._unchecked.append(Unchecked(replaced[1] if replaced else module.path, pin.name, reason))

    def _add_package(self, pin: Pin, file: str, line: int) -> str:
        place = str(pin)
        package = self._packages.get(place) or Package(place, *pin, "registry")
        self._packages[place] = replace(package, files=tuple(dict.fromkeys((*package.files, file))))
        self._lines.setdefault((file, pin), line)
        return place

    def _add_stdlib(self, module: Module) -> list[str]:
        """In a workspace, go.work alone picks the toolchain."""
        mod = module.work if module.work and module.work.stdlib else module.mod
        at = mod.first("go" if mod.stdlib == mod.go else "toolchain")
        if not (mod.stdlib and at):
            reason = "it names no version of Go; add a line with `go mod edit -go=VERSION`"
            self._unchecked += [Unchecked(module.path, STDLIB, reason)] if mod.module else []
            return []
        own, place = self._group.location(module), self._add_package(Pin(STDLIB, mod.stdlib), mod.file.name, at.line)
        spec, where = f"~{mod.stdlib}", (mod.file.name, "toolchain")
        self._edges[own, place] = Edge(own, place, STDLIB, "prod", spec, spec, where=where)
        self._production.add(place)
        return [place]

    def _uses(
        self,
        module: Module,
        code: Code,
        listed: Mapping[str, _Listed],
        places: Mapping[str, list[str]],
        stdlib: list[str],
    ) -> dict[str, str]:
        """For each module that the code imports, whether the product does, or only what is used in development."""
        siblings = [each.mod.module for each in self._group.modules if each.work and each.work is module.work]
        names = {*listed, *siblings, module.mod.module}
        providers = {package: source.provider(package, names) for package in {each.package for each in code.imports}}
        uses = {name: "development" for tool in module.mod.tools if (name := source.provider(tool, places))}
        strays = []
        for each in code.imports:
            name = providers[each.package]
            standard = stdlib if name is None and source.is_standard(each.package) else []
            for package in (self._packages[place] for place in places.get(name or "", standard)):
                self._imported[package.pin].append((each.file, each.line))
            if name and name in places and uses.get(name) != "product":
                uses[name] = "product" if each.use == "product" else "development"
            elif name is None and each.use != "none" and not source.is_standard(each.package):
                strays.append(each)
        # A module of a workspace may import what only another one requires.
        shared = {n for each in self._group.modules if each.mod.module in siblings for n in each.mod.requires}
        if stray := next((each for each in strays if not source.provider(each.package, shared)), None):
            reason = f"{stray.file} imports it, and no required module has it; run `go mod tidy`"
            self._unchecked.append(Unchecked(module.path, stray.package, reason))
        # `./...` passes over folders such as `_gen`, but the product may import them all the same.
        read = {posixpath.dirname(path) for path in module.sources}
        known = names | {each.mod.module for each in self._group.modules}
        below = (package for package in self._shipped_packages if f"{package}/".startswith(f"{module.mod.module}/"))
        own = {package for package in below if source.provider(package, known) == module.mod.module}
        is_whole = code.is_whole and all(joined(module.folder, f".{p[len(module.mod.module) :]}") in read for p in own)
        self._is_all_read &= is_whole
        return uses if is_whole else dict.fromkeys(uses, "product")

    def _needs(
        self,
        module: Module,
        listed: Mapping[str, _Listed],
        places: Mapping[str, list[str]],
        vendor: str | None,
        uses: Mapping[str, str],
    ) -> tuple[dict[str, dict[str, str]], bool]:
        """The lowest version of each listed module that each needs, and whether that is known of all."""
        graph = self._graph(module, listed, module.mod.is_pruned)
        pins = {name: Pin(name, listed[name].version) for name in places}
        by_text = {str(pin): declared for pin, declared in graph.items()}
        unlisted = by_text.keys() - set(map(str, pins.values()))

        def unlisted_below(release: str) -> set[str]:
            return {f"{n}@{v}" for n, v in found.requires.items()} & unlisted if (found := by_text[release]) else set()

        needs: dict[str, dict[str, str]] = {}
        is_known = len(places) == len(listed)
        for name, pin in pins.items():
            declared, needs[name] = graph[pin], {}
            below = [str(pin)] if declared and declared.is_pruned else sorted(reachable([str(pin)], unlisted_below))
            for other, asked in (pair for each in map(by_text.get, below) if each for pair in each.requires.items()):
                if other in places and other != name:
                    needs[name][other] = max(asked, needs[name].get(other, ""), key=versions.key)
            if declared and declared.go:
                needs[name][STDLIB] = declared.go
                for place in (place for place in places[name] if self._packages[place].source == "registry"):
                    self._packages[place] = replace(self._packages[place], engines=f">={declared.go}")
            if declared is None or declared.is_silent:
                imported = self._imports_of(
                    pin, vendor, places, declared is not None and "development" in uses.values()
                )
                is_known &= imported is not None
                others = {source.provider(package, places) for package in imported or ()} - {name}
                needs[name] |= {other: listed[other].version for other in sorted(filter(None, others))}
        has_indirect = not places.keys() <= uses.keys() or "development" in uses.values()
        if not (is_known or vendor) and has_indirect and self._proxy and self._proxy.problem:
            self._warnings.append(
                f"{module.path}: what its modules need of each other is not known in full, so paths may be cut short "
                f"and all count as production: {self._proxy.problem}."
            )
        return needs, is_known

    def _imports_of(
        self, pin: Pin, vendor: str | None, places: Mapping[str, list[str]], may_download: bool
    ) -> list[str] | None:
        """What the code of a module imports, if its go.mod does not tell."""
        if vendor:
            if vendor not in self._copies:
                self._copies[vendor] = defaultdict(list)
                for path in (p for p in self._files.paths if p.startswith(f"{vendor}/") and p.endswith(".go")):
                    self._copies[vendor][source.provider(path[len(vendor) + 1 :], places)].append(path)
            code = self._code_in(f"{vendor}/{pin.name}", self._copies[vendor][pin.name])
            return [each.package for each in code.imports] if code.is_whole else None
        real = self._packages[places[pin.name][0]].pin
        return self._proxy.imports(real) if self._proxy and may_download else None

    def _link(
        self,
        module: Module,
        parent: str,
        child: str,
        name: str,
        asked: str,
        listed: Mapping[str, _Listed],
        kind: Literal["prod", "dev"],
    ) -> None:
        """A requirement takes any later release of its module, unless a `replace` holds that at one."""
        package, declared = self._packages[child], f">={asked}"
        edge = Edge(parent, child, name, kind, declared, f"^{package.version}", where=(module.path, "require", name))
        if name == STDLIB:
            edge = Edge(parent, child, name, kind, declared, "*")
        elif package.source == "registry":
            pin = name, listed[name].version
            for found, file in filter(None, (module.in_workspace(*pin), module.replacement(*pin))):
                if (found.new_name, found.new_version) == package.pin:
                    where = (file, "replace", found.name, found.version)
                    edge = replace(edge, spec=f"={package.version}", override=where, where=where)
        self._edges.setdefault((parent, child), edge)
