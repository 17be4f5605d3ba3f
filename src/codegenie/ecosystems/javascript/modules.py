"""Resolves JavaScript and TypeScript imports from the repository's own files, with nothing installed."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

from codegenie.ecosystems.declared import Manifest
from codegenie.ecosystems.javascript.tsconfig import PathSettings, TsConfigs, best_pattern
from codegenie.ecosystems.profile import BUILTIN, UNRESOLVED, Resolved, SourceTree
from codegenie.repo.paths import folder_of, inside, join, language_of, upwards
from codegenie.text import nested

_BUILTINS = {
    "assert", "async_hooks", "buffer", "child_process", "cluster", "console", "constants", "crypto", "dgram",
    "diagnostics_channel", "dns", "domain", "events", "fs", "http", "http2", "https", "inspector", "module", "net",
    "os", "path", "perf_hooks", "process", "punycode", "querystring", "readline", "repl", "stream", "string_decoder",
    "sys", "timers", "tls", "trace_events", "tty", "url", "util", "v8", "vm", "wasi", "worker_threads", "zlib",
    "assert/strict", "dns/promises", "fs/promises", "inspector/promises", "path/posix", "path/win32",
    "readline/promises", "stream/consumers", "stream/promises", "stream/web", "timers/promises", "util/types",
}  # fmt: skip
_PACKAGE = re.compile(r"((?:@[\w.-]+/)?\w[\w.-]*)(/.*)?")
_TYPED = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".json")
_UNTYPED = (".js", ".json", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".mts", ".d.ts", ".vue", ".node")
_COMPILED_FROM = {"js": (".ts", ".tsx"), "jsx": (".tsx",), "mjs": (".mts",), "cjs": (".cts",)}
_DECLARED_IN = {"js": ".d.ts", "mjs": ".d.mts", "cjs": ".d.cts"}
_BUILD_OUTPUT = re.compile(r"(?:\./)?(?:dist|lib|build|out)/(?:(?:esm?|cjs|types|src)/)?(.*?)(?:\.d)?(?:\.[cm]?[jt]s)?")


class NodeResolver:
    def __init__(self, tree: SourceTree) -> None:
        self._files = frozenset(tree.paths)
        self._packages = {folder_of(each.file): each for each in tree.manifests}
        self._members = {(folder_of(member.file), member.name): member.folder for member in tree.workspaces}
        self._specs: dict[str, dict[str, str]] = {}
        self._configs = TsConfigs(tree, self._path_in_package)

    def scope(self, path: str) -> Hashable:
        return folder_of(path), language_of(path), id(self._configs.of(path))

    def resolve(self, path: str, specifier: str, required: bool, names: tuple[str, ...]) -> list[Resolved]:
        typed = language_of(path) != "JavaScript"
        return [self._resolve(folder_of(path), specifier, typed, required, self._configs.of(path))]

    def _resolve(self, folder: str, specifier: str, typed: bool, required: bool, settings: PathSettings) -> Resolved:
        """Resolves an import in a file of `folder`, which is TypeScript if `typed`."""
        if specifier.startswith(("./", "../")) or specifier in (".", ".."):
            bare = re.split("[?#]", specifier)[0]
            found = self._module(folder, specifier, typed) or self._module(folder, bare, typed)
            return Resolved("file", found) if found else UNRESOLVED
        if specifier.startswith(("node:", "bun:")):
            return BUILTIN
        specifier = specifier.partition("?")[0]
        for place in settings.places(specifier):
            if found := self._module("", place, typed):
                return Resolved("file", found)
        if specifier in _BUILTINS:
            return BUILTIN
        if specifier.startswith("/"):
            return self._from_site_root(folder, specifier, typed)
        conditions = ("require" if required else "import", "node", "default", *(("types",) if typed else ()))
        if specifier.startswith("#"):
            return self._subpath_import(folder, specifier, typed, conditions)
        return self._package(folder, specifier, typed, conditions)

    def _from_site_root(self, folder: str, specifier: str, typed: bool) -> Resolved:
        """Vite and its like serve the project's `public` folder, and then the project, at the site's root."""
        home = next((place for place in upwards(folder) if place in self._packages), None)
        if home is None or specifier.startswith("//"):
            return UNRESOLVED
        asset = join(inside(home, "public"), specifier)
        found = asset if asset in self._files else self._module(home, specifier, typed)
        return Resolved("file", found) if found else UNRESOLVED

    def _file(self, path: str, typed: bool) -> str | None:
        if not typed and (path in self._files or path + ".js" in self._files):
            return path if path in self._files else path + ".js"
        stem, _, suffix = path.rpartition(".")
        options = [stem + each for each in _COMPILED_FROM.get(suffix, ())]
        options += [path, stem + _DECLARED_IN[suffix]] if suffix in _DECLARED_IN else [path]
        options += [path + ending for ending in (_TYPED if typed else _UNTYPED)]
        return next(filter(self._files.__contains__, options), None)

    def _module(self, folder: str, relative: str, typed: bool) -> str | None:
        if (path := join(folder, relative)) is None:
            return None
        if relative.rpartition("/")[2] not in ("", ".", "..") and (found := self._file(path, typed)):
            return found
        for entry in _entries(self._packages.get(path), typed):
            place = join(path, entry)
            if place is not None and (found := self._file(place, typed) or self._file(inside(place, "index"), typed)):
                return found
        return self._file(inside(path, "index"), typed)

    def _subpath_import(self, folder: str, specifier: str, typed: bool, conditions: tuple[str, ...]) -> Resolved:
        home = next((place for place in upwards(folder) if place in self._packages), None)
        table = nested.table(self._packages[home].loading, "imports") if home is not None else {}
        for target in _mapped(table, specifier, conditions):
            if not target.startswith("."):
                return self._package(folder, target, typed, conditions)
            if (place := join(home or "", target)) and (found := self._file(place, typed)):
                return Resolved("file", found)
        return UNRESOLVED

    def _package(self, folder: str, specifier: str, typed: bool, conditions: tuple[str, ...]) -> Resolved:
        if not (match := _PACKAGE.fullmatch(specifier)):
            return UNRESOLVED
        name, subpath = match[1], "." + (match[2] or "")
        spec = self._declared(folder).get(name)
        if (home := self._home(folder, name, spec)) is None:
            for place in upwards(folder):
                if found := self._module(place, f"node_modules/{specifier}", typed):
                    return Resolved("file", found, name)
            types = f"@types/{name.lstrip('@').replace('/', '__')}"
            alias = _PACKAGE.match(spec[4:]) if spec and spec.startswith("npm:") else None
            undeclared = spec is None and not (typed and types in self._declared(folder))
            return Resolved("package", package=alias[1] if alias else name, undeclared=undeclared)
        package = self._packages.get(home)
        if (exports := nested.at(package and package.loading, "exports")) is not None:
            is_map = isinstance(exports, dict) and any(key.startswith(".") for key in exports)
            targets = list(_mapped(exports if is_map else {".": exports}, subpath, conditions))
            places = (join(home, target) for target in targets)
            found = next((path for place in places if place and (path := self._file(place, typed))), None)
        else:
            targets = [*_entries(package, typed)] if subpath == "." else [subpath]
            found = self._module(home, subpath, typed)
        workspace = None if "node_modules/" in home else home or "."
        if found:
            return Resolved("file", found, name, workspace)
        built = (output[1] for target in targets if (output := _BUILD_OUTPUT.fullmatch(target)))
        source = next((path for rest in built if (path := self._module(home, f"src/{rest}", True))), None)
        return Resolved("package", None, name, workspace, source)

    def _declared(self, folder: str) -> dict[str, str]:
        """The specs in this folder's package.json and those above it, by name."""
        if folder not in self._specs:
            specs = self._declared(folder_of(folder)) if folder else {}
            if package := self._packages.get(folder):
                peers_first = sorted(package.requires, key=lambda each: each.kind != "peer")
                specs = specs | {each.name: _rooted(folder, each.spec) for each in peers_first}
            self._specs[folder] = specs
        return self._specs[folder]

    def _home(self, folder: str, name: str, spec: str | None) -> str | None:
        """The folder of the named package, if the repository itself holds it."""
        places = upwards(folder)
        own = next((self._packages[place] for place in places if place in self._packages), None)
        if own and own.name == name and (spec is None or nested.at(own.loading, "exports") is not None):
            return folder_of(own.file)
        if spec and spec.startswith("link:"):
            return spec[5:] if spec[5:] in self._packages or self._module("", spec[5:], False) else None
        for place in places:
            if (vendored := inside(place, f"node_modules/{name}")) in self._packages:
                return vendored
            if (member := self._members.get((place, name))) is not None:
                return member if uses_workspace(spec, self._packages.get(member)) else None
        return None

    def _path_in_package(self, folder: str, specifier: str) -> str | None:
        match = _PACKAGE.fullmatch(specifier)
        home = match and self._home(folder, match[1], self._declared(folder).get(match[1]))
        return join(home, match[2] or "") if match and home is not None else None


def _rooted(folder: str, spec: str) -> str:
    """A spec that names a folder becomes `link:` and its path from the repository's root. Any other stays."""
    protocol, _, rest = spec.partition(":")
    if protocol in ("file", "link", "portal") or (protocol == "workspace" and rest.startswith(".")):
        place = join(folder, rest)
    else:
        place = join(folder, spec) if spec.startswith(".") else None
    return spec if place is None else f"link:{place}"


def uses_workspace(spec: str | None, member: Manifest | None) -> bool:
    """Whether a spec gets the workspace. A range that its version does not meet is installed from the registry."""
    if spec in (None, "", "*") or str(spec).startswith("workspace:"):
        return True
    from codegenie.ecosystems.javascript import semver

    return bool(member and member.version and ":" not in str(spec) and semver.accepts(str(spec), member.version))


def _entries(package: Manifest | None, typed: bool) -> Iterator[str]:
    fields = ("main", "module", "types", "typings", "source") if typed else ("main", "module", "source")
    return filter(None, (nested.text(package.loading, field) for field in fields)) if package else iter(())


def _mapped(table: dict[str, Any], key: str, conditions: tuple[str, ...]) -> Iterator[str]:
    """The targets that `exports` or `imports` gives, and then those under conditions that only a tool may set."""
    if match := best_pattern(table, key):
        chosen = list(_targets(table[match[0]], conditions))
        yield from (target.replace("*", match[1]) for target in chosen + list(_targets(table[match[0]], None)))


def _targets(value: Any, conditions: tuple[str, ...] | None) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _targets(item, conditions)
    elif isinstance(value, dict):
        for condition, item in value.items():
            if conditions is None or condition in conditions:
                yield from _targets(item, conditions)
