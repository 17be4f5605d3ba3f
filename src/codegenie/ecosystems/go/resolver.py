"""Raises requirements in go.mod, and has the go command bring the rest, go.sum and vendor/ in step."""

import os
import posixpath
import shutil
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from codegenie.ecosystems.copies import refuse_clashes
from codegenie.ecosystems.go import modfile, versions
from codegenie.ecosystems.go.client import GoClient
from codegenie.ecosystems.go.modfile import ModFile
from codegenie.ecosystems.go.modules import STDLIB, Code, Group, Module, groups, joined
from codegenie.ecosystems.go.proxy import Proxy
from codegenie.ecosystems.go.reader import Reader
from codegenie.ecosystems.go.toolchains import Toolchain
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused, reachable
from codegenie.ecosystems.project import Follow, Mend, Tree, WorkArea
from codegenie.errors import Unavailable
from codegenie.repo.files import Changed, Files, Unchecked
from codegenie.sandbox.job import Run
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.text import textfile

_ALONE = {"GOWORK": "off"}
_LIST = ("-e", "-deps", "-test", "-f={{with .Error}}{{.Err}}{{end}}")


def group_in(files: Files, inventory: Inventory) -> Group:
    problems: list[Unchecked] = []
    found = groups(files, inventory.manifests, problems)
    if not found:
        raise Refused(problems[0].reason)
    return found[0]


@dataclass
class _Draft:
    """The files of one relock, as they stand."""

    go: Toolchain
    mods: dict[str, ModFile]  # go.mod and go.work files, by path
    sums: dict[str, bytes] = field(default_factory=dict)
    background: bool = False


class GoResolver:
    def __init__(self, area: WorkArea, inventory: Inventory, client: GoClient, proxy: Proxy) -> None:
        self._area, self._inventory, self._client, self._proxy = area, inventory, client, proxy
        self.group = group_in(area.files, inventory)
        # `go mod tidy` reads the sources, and the tests are using the checkout meanwhile.
        self._copy = area.box.folder("modules") / "checkout"
        shutil.copytree(area.checkout, self._copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        self._lock = threading.Lock()
        self._code: dict[str, Code] = {}
        self._tidy: dict[str, bool] = {}
        self._vendors = {
            folder: each for each in self.group.modules if (folder := self.group.vendor_folder(each, area.files))
        }
        self._committed = {folder: self._copies_in(folder) for folder in self._vendors}
        self._as_written: dict[str, dict[str, bytes]] = {}  # what `go mod vendor` makes of the untouched commit

    @cached_property
    def original_files(self) -> Mapping[str, bytes]:
        names = [name for path in self._inventory.manifests for name in (path, _sum_of(path))]
        return {name: data for name in names if (data := self._area.files.read(name)) is not None}

    def untouched(self) -> Tree:
        return self._tree(self.original_files, {})

    def reread(self, tree: Tree) -> Inventory:
        return self._tree(tree.files, tree.vendored).inventory

    def _tree(self, files: Mapping[str, bytes], vendored: Mapping[str, bytes | None]) -> Tree:
        changed = Changed(self._area.files, {**files, **vendored})
        changed.paths = {*changed.paths, *vendored} - {name for name, data in vendored.items() if data is None}
        inventory = Reader(changed, group_in(changed, self._inventory), self._proxy, self._code).inventory()
        return Tree(files, inventory, vendored=vendored)

    def raise_range(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        if not edge.where or edge.where[0] in self._area.shared:
            return []
        return [Edit(edge.where[0], edge.where[1:], f"v{version}", version)]

    def override(self, tree: Tree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """A module's own requirement outranks any that its dependencies have."""
        return self.raise_range(tree, edge, version)

    def raise_runtime(self, tree: Tree, version: str) -> list[Edit]:
        """The go command raises the `go` line itself."""
        return []

    def apply(
        self, tree: Tree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> Tree:
        """Minimal version selection decides what follows, so `follow` has no say."""
        # Any later Go suits a dependency, so of the choices for that, the project's own is the lowest.
        wanted = {old: choices[-1 if old.name == STDLIB else 0] for old, choices in bumps if choices}
        needs = [self._proxy.declared(Pin(old.name, new)).go for old, new in wanted.items() if old.name != STDLIB]
        mods = {path: modfile.parse(textfile.decode(path, tree.files[path])) for path in self._inventory.manifests}
        try:
            go = self._client.at_least(max([*needs, *(mod.go for mod in mods.values())], key=versions.key))
        except Unavailable as error:
            raise Refused(str(error)) from error
        with self._lock:
            self._learn(go)
            draft = _Draft(go, dict(mods), {n: data for n, data in tree.files.items() if n not in mods}, background)
            for path, mod in mods.items():
                draft.mods[path] = _with_replacements(mod, wanted)
            changed = {path for path in mods if draft.mods[path] is not mods[path]}
            for module in self._in_order():
                asked = [f"{old.name}@v{new}" for old, new in wanted.items() if self._asks(tree, module, old)]
                is_affected = not changed.isdisjoint([module.path, *module.linked_files()])
                if asked or is_affected:
                    self._relock(module, asked, draft)
                    changed.add(module.path)
            self._settle_toolchains(mods, wanted, draft)
            if any(module.work for module in self.group.modules):
                self._sum_workspaces(draft)
            files = {path: mod.file.encode(mod.file.text) for path, mod in draft.mods.items()} | draft.sums
            vendored = self._vendor(draft)
        if held := [name for name in self._area.shared if files.get(name) != self.original_files.get(name)]:
            raise Refused(f"it would change {held[0]}, which belongs to another project")
        after = self._tree({name: files[name] for name in self.original_files}, vendored)
        return _with_causes(tree, after, wanted) if all(self._tidy.get(path, True) for path in changed) else after

    def mend(self, complaint: str, follow: Follow) -> Mend | None:
        """Adds the checksums that go.sum lacks. One that does not match stays, and so does every requirement."""
        if "missing go.sum entry" not in complaint:
            return None
        mods = {module.path: module.mod for module in self.group.modules} | self.group.works
        go = self._client.at_least(max((mod.go for mod in mods.values()), key=versions.key))
        draft = _Draft(go, mods, {name: data for name, data in self.original_files.items() if name not in mods})
        with self._lock:
            for module in self._in_order():
                self._write(draft)
                if flags := list(self._stand_ins(module, draft)):
                    self._must(draft, module.folder, "mod", "edit", *flags)
                self._must(draft, module.folder, "list", "-mod=mod", *_LIST, "./...")
                draft.sums.setdefault(_sum_of(module.path), b"")
                self._keep_sums(module.path, draft)
        files = {name: data for name, data in draft.sums.items() if data != self.original_files.get(name, b"")}
        return Mend(files) if files and files.keys().isdisjoint(self._area.shared) else None

    def _in_order(self) -> list[Module]:
        """Each module after those that it takes from a folder."""
        links = {module.path: set(module.linked_files()) for module in self.group.modules}
        return sorted(self.group.modules, key=lambda each: len(reachable([each.path], lambda at: links.get(at, ()))))

    def _asks(self, tree: Tree, module: Module, old: Pin) -> bool:
        """Whether a module has this release by a requirement, and not by a `replace`."""
        if old.name == STDLIB or module.replacement(*old) or module.in_workspace(*old):
            return False
        own = {module.path, _sum_of(module.path), joined(module.folder, "vendor/modules.txt")}
        return any(own.intersection(copy.files) for copy in tree.inventory.copies.get(old, ()))

    def _go(self, draft: _Draft, folder: str, *args: str, env: Mapping[str, str] = _ALONE) -> Run:
        with self._area.box.view(self._copy) as view:
            place = self._area.place(folder)
            return self._client.download(draft.go, view, place, args, env, background=draft.background)

    def _must(self, draft: _Draft, folder: str, *args: str, env: Mapping[str, str] = _ALONE) -> None:
        if not (run := self._go(draft, folder, *args, env=env)).ok:
            raise self._area.refusal(run)

    def _write(self, draft: _Draft) -> None:
        for path, mod in draft.mods.items():
            put(self._copy, self._area.place(path), mod.file.readable.encode())
            (self._copy / self._area.place(_sum_of(path))).unlink(missing_ok=True)
        for path, data in draft.sums.items():
            self._area.write(self._copy, path, data)

    def _read(self, path: str) -> textfile.TextFile:
        return textfile.decode(path, read_left_behind(self._copy / self._area.place(path), textfile.MAX_BYTES) or b"")

    def _learn(self, go: Toolchain) -> None:
        """Finds out which modules are tidy as committed, and what `go mod vendor` writes for them."""
        if self._tidy:
            return
        mods = {module.path: module.mod for module in self.group.modules} | self.group.works
        draft = _Draft(go, mods, {name: data for name, data in self.original_files.items() if name not in mods})
        self._as_written = dict(self._vendor_anew(draft))
        tidy = {}
        for module in self.group.modules:
            self._write(draft)
            names = [module.path, _sum_of(module.path)]
            before = [self._read(name).text.replace("\r\n", "\n") for name in names]
            is_run = self._go(draft, module.folder, "mod", "tidy").ok
            tidy[module.path] = is_run and before == [self._read(name).text.replace("\r\n", "\n") for name in names]
        self._tidy = tidy

    def _relock(self, module: Module, asked: Sequence[str], draft: _Draft) -> None:
        """A module that was tidy stays so. In any other, only the requirements that change are touched."""
        mod, is_tidy = draft.mods[module.path], self._tidy[module.path]
        self._write(draft)
        # `go get` would refuse two releases of which one needs more than the other. A requirement is only a minimum.
        if flags := [*(f"-require={each}" for each in asked), *(() if is_tidy else self._stand_ins(module, draft))]:
            self._must(draft, module.folder, "mod", "edit", *flags)
        # Either raises what the new releases need, and adds the modules and checksums for their packages.
        completion = ("mod", "tidy") if is_tidy else ("list", "-mod=mod", *_LIST, "./...")
        self._must(draft, module.folder, *completion)
        new = modfile.parse(self._read(module.path))
        if is_tidy:  # the go command may have named itself as the toolchain
            text = modfile.with_toolchain(new, mod.toolchain).file.text
            draft.mods[module.path] = modfile.parse(textfile.decode(module.path, mod.file.in_own_form(text)))
        else:
            own = {each.mod.module for each in self.group.modules} - mod.requires.keys()
            wanted = {name: each._replace(indirect=True) for name, each in new.requires.items() if name not in own}
            merged = modfile.with_requires(mod, wanted)
            # The code may import a module only under a build tag.
            if moved := [n for n, each in merged.requires.items() if each[:2] != mod.requires.get(n, ())[:2]]:
                self._must(draft, module.folder, "mod", "download", *moved)
            draft.mods[module.path] = modfile.with_go(merged, new.go_name) if mod.go or asked else merged
        self._keep_sums(module.path, draft)

    def _stand_ins(self, module: Module, draft: _Draft) -> Iterator[str]:
        """The go command changes no go.mod within a workspace, so meanwhile each of its modules is a `replace`."""
        if module.work is None:
            return

        def from_module(folder: str) -> str:
            return "./" + posixpath.relpath(f"/{folder}", f"/{module.folder}")

        for other in (each for each in self.group.modules if each.work is module.work and each is not module):
            yield f"-replace={other.mod.module}={from_module(other.folder)}"
        for each in draft.mods[module.work.file.name].replaces.values():
            folder = joined(posixpath.dirname(module.work.file.name), each.new_name)
            new = f"{each.new_name}@v{each.new_version}" if each.new_version else from_module(folder)
            yield f"-replace={each.name}{each.version and '@v'}{each.version}={new}"

    def _keep_sums(self, path: str, draft: _Draft) -> None:
        if (name := _sum_of(path)) in draft.sums:
            old, new = textfile.decode(name, draft.sums[name]), self._read(name).text
            draft.sums[name] = old.in_own_form(new) if old.text else new.encode()

    def _settle_toolchains(self, before: Mapping[str, ModFile], wanted: Mapping[Pin, str], draft: _Draft) -> None:
        """Raises the standard library. The `toolchain` line asks nothing of those who import the module."""
        for path, mod in draft.mods.items():
            members = [draft.mods[m.path].go_name for m in self.group.modules if m.work and m.work.file.name == path]
            mod = modfile.with_go(mod, max(members, key=versions.go_key, default=""))
            is_member = any(each.path == path and each.work and each.work.stdlib for each in self.group.modules)
            new = "" if is_member else wanted.get(Pin(STDLIB, before[path].stdlib), "")
            # A project that names a patch in its `go` line keeps its release there.
            if new and not mod.toolchain and versions.key(before[path].go)[2] and versions.satisfies(new, f"~{mod.go}"):
                mod = modfile.with_go(mod, new)
            if mod is not before[path] or new:
                draft.mods[path] = modfile.with_toolchain(mod, max(new, mod.toolchain, key=versions.key))
        for module in self._in_order():  # a module's `go` line may not be below that of one which it requires
            linked = [draft.mods[path].go_name for path in module.linked_files() if path in draft.mods]
            raised = [go for go in linked if go not in {mod.go_name for mod in before.values()}]
            if raised:
                mod = modfile.with_go(draft.mods[module.path], max(raised, key=versions.go_key))
                draft.mods[module.path] = modfile.with_toolchain(mod, mod.toolchain)
        draft.go = self._client.at_least(max((mod.go for mod in draft.mods.values()), key=versions.key))

    def _sum_workspaces(self, draft: _Draft) -> None:
        for path in (path for path in self.group.works if _sum_of(path) in draft.sums):
            self._write(draft)
            used = [f"./{joined('', folder)}/..." for folder in draft.mods[path].uses]
            self._must(draft, posixpath.dirname(path), "list", "-mod=readonly", *_LIST, *used, env={})
            self._keep_sums(path, draft)

    def _copies_in(self, folder: str) -> dict[str, bytes]:
        top = self._copy / self._area.place(folder)
        paths = (Path(parent, name) for parent, _, names in os.walk(top) for name in names)
        contents = (
            (f"{folder}/{p.relative_to(top).as_posix()}", read_left_behind(p, textfile.MAX_BYTES)) for p in paths
        )
        return {name: data for name, data in contents if data is not None}

    def _vendor_anew(self, draft: _Draft) -> Iterator[tuple[str, dict[str, bytes]]]:
        for folder, module in self._vendors.items():
            self._write(draft)
            kind, env = ("work", {}) if module.work else ("mod", _ALONE)
            self._must(draft, posixpath.dirname(folder), kind, "vendor", env=env)
            yield folder, self._copies_in(folder)

    def _vendor(self, draft: _Draft) -> dict[str, bytes | None]:
        """The files of vendor/ that the change affects. Any other stays as it is, even if someone has edited it."""
        found: dict[str, bytes | None] = {}
        for folder, new in self._vendor_anew(draft):
            old, committed = self._as_written[folder], self._committed[folder]
            for name in sorted(name for name in {*old, *new} if old.get(name) != new.get(name)):
                is_edited = name in committed and _unix(committed[name]) != _unix(old.get(name, b""))
                if is_edited and name != f"{folder}/modules.txt":
                    raise Refused(f"{name} is not as `go mod vendor` writes it, and the change would overwrite it")
                if name in new or name in committed:
                    found[name] = new.get(name)
        refuse_clashes(found)
        return found


def _with_causes(before: Tree, after: Tree, moved: Collection[Pin]) -> Tree:
    """Ties all that is new in tidy modules to what has moved.

    `go mod tidy` also lists modules for the tests of dependencies, through go.mod files that no build loads.
    """
    inventory = after.inventory
    causes = [place for pin in moved if pin.name != STDLIB for place in inventory.named(pin.name)]
    effects = inventory.locations(inventory.copies.keys() - before.inventory.copies.keys()) - inventory.below(causes)
    edges = (
        Edge(cause, place, inventory.packages[place].name, "dev", "*", "*")
        for place in sorted(effects)
        for cause in causes
    )
    return replace(after, inventory=replace(inventory, edges=(*inventory.edges, *edges)))


def _sum_of(path: str) -> str:
    return f"{path}.sum" if path.endswith("go.work") else f"{path.removesuffix('.mod')}.sum"


def _unix(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _with_replacements(mod: ModFile, wanted: Mapping[Pin, str]) -> ModFile:
    for key, each in list(mod.replaces.items()):
        if new := wanted.get(Pin(each.new_name, each.new_version)):
            mod = modfile.with_last_word(mod, mod.replaces[key].at, f"v{new}")
    return mod
