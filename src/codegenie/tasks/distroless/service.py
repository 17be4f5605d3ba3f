"""What gather knows of the files that one image is built from."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import msgspec

from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.ecosystems.declared import Manifest
from codegenie.errors import BadInput
from codegenie.gather.ownership import DATA
from codegenie.gather.probes.repository import manifests
from codegenie.gather.probes.runtime.dockerfiles import absolute
from codegenie.gather.probes.runtime.origins import origin
from codegenie.gather.probes.runtime.trace import Traced
from codegenie.repo.paths import folder_of, inside, join, role_of, upwards
from codegenie.tasks.distroless import deployments, platforms, system
from codegenie.tasks.distroless.deployments import Deployment
from codegenie.tasks.distroless.dockerfile import Dockerfile
from codegenie.text import textfile

TRACE = f".codegenie/context/{DATA}/trace.jsonl"
_BUILT = re.compile(r"(?<=/)(?:dist|build|out|lib)/(?:src/)?")
_CODE_OR_SETTINGS = re.compile(
    r".*\.(?:py|[cm]?[jt]sx?|ya?ml|toml|ini|cfg|conf)|(?:.*/)?(?:\.env[^/]*|config/.*\.json)"
)


class Service:
    def __init__(self, context: Context, file: Dockerfile) -> None:
        self.context, self.file = context, file

    @cached_property
    def deployments(self) -> list[Deployment]:
        """Where the image, or another stage of its Dockerfile, is used."""
        return [*deployments.of_image(self.context, self.file), *platforms.of_image(self.context, self.file)]

    @cached_property
    def variables(self) -> dict[str, str]:
        """The variables that the image and its deployments set."""
        rows = (row for each in self.deployments if each.stage is self.file.final for row in each.rows)
        given = (*self.file.final.environment, *(each for row in rows for each in row.environment))
        return {each.name: each.value or "" for each in given}

    @cached_property
    def folder(self) -> str:
        """The build context: the one that Compose names, or else the nearest that has the most of what is copied."""
        for each in self.deployments:
            if each.build_context is not None:
                return each.build_context
        folders = upwards(folder_of(self.file.path))
        return max(folders, key=lambda folder: sum(bool(self.matching(folder, source)) for source in self._sources))

    @cached_property
    def _sources(self) -> list[str]:
        copies = (copy for stage in self.file.needed() for copy in stage.copies)
        return [source for copy in copies if copy.stage is None and not copy.image for source in copy.sources]

    def matching(self, folder: str, source: str) -> list[str]:
        """The repository's files that a COPY's source names, in the build context `folder`."""
        if (place := join(folder, source)) is None:
            return []
        if not re.search(r"[*?\[]", place):
            return [path for path in self.context.paths if not place or path == place or path.startswith(f"{place}/")]
        depth = place.count("/") + 1
        return [path for path in self.context.paths if fnmatchcase("/".join(path.split("/")[:depth]), place)]

    @cached_property
    def copied(self) -> frozenset[str]:
        """The repository's files that the build takes in, less tests and examples."""
        mounts = " ".join(flag for step in self.file.steps(self.file.needed(), "RUN") for flag in step.flags)
        sources = {*self._sources, *re.findall(r"\b(?:source|src)=([^,\s]+)", mounts)}
        found = {path for source in sources for path in self.matching(self.folder, source)}
        return frozenset(path for path in found if role_of(self.local(path)) == "source" and not self.is_ignored(path))

    @cached_property
    def copied_manifests(self) -> list[Manifest]:
        return [row for row in self.context.rows(manifests.PROBE) if row.file in self.copied]

    def is_ignored(self, path: str) -> bool:
        """Whether .dockerignore keeps a file out of the build."""
        ignored = False
        for pattern in self._ignores:
            wanted = posixpath.normpath(pattern.lstrip("!/"))
            names = upwards(self.local(path))[:-1]
            if any(
                fnmatchcase(name, each)
                for name in names
                for each in (wanted, wanted.replace("**/", ""))
                if "**" in wanted or name.count("/") == wanted.count("/")
            ):
                ignored = not pattern.startswith("!")
        return ignored

    @cached_property
    def _ignores(self) -> list[str]:
        names = f"{self.file.path}.dockerignore", inside(self.folder, ".dockerignore")
        text = next((self.text(name) for name in names if name in self.context.files), "")
        return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]

    def expand(self, word: str) -> str:
        """Fills in a word with the shipped stage's variables."""
        return self.file.expand(word, self.file.final)

    def pip_installs(self) -> Iterator[tuple[int, str]]:
        """Each name that the build gives to `pip install`, with its line."""
        for step, words in self.file.commands(self.file.needed()):
            if "install" in words and "pip" in " ".join(words[:3]):
                yield from ((step.line, system.name_of(word).lower()) for word in words)

    def names(self, path: str) -> bool:
        """Whether the code, its settings or its variables name this path, one inside it, or a folder above it."""
        named, above = self._named_paths
        return path in above or not named.isdisjoint(upwards(path))

    def has_literal(self, text: str) -> bool:
        return any(f"{quote}{text}{quote}" in self._texts for quote in "'\"`")

    @cached_property
    def _texts(self) -> str:
        files = (path for path in sorted(self.copied) if _CODE_OR_SETTINGS.fullmatch(path) and "-lock." not in path)
        return "\n".join([*map(self.text, files), *self.variables.values()])

    @cached_property
    def _named_paths(self) -> tuple[set[str], set[str]]:
        """The absolute paths that are named, and the same with the folders above them."""
        found = re.findall(r"(?<![\w.*/)}-])(?:///)?((?:/[\w.@-]+)+)", self._texts)
        named = {path for path in found if not system.SHARED_FOLDER.fullmatch(path)}
        return named, {folder for path in named for folder in upwards(path)}

    def uses_plug_and_play(self) -> bool:
        settings = inside(self.folder, ".yarnrc.yml")
        return settings in self.copied and not re.search(r"nodeLinker:\s*\W?(?:node-modules|pnpm)", self.text(settings))

    def local(self, path: str) -> str:
        """A file's path from the build context."""
        return path.removeprefix(f"{self.folder}/")

    def origin(self, workdir: str, path: str) -> str | None:
        """The repository's file that is at this path in the image."""
        stages = self.file.stages[: self.file.final.index + 1]
        return origin(stages, absolute(workdir, path), self.context.files, [self.folder])

    def text(self, path: str) -> str:
        data = textfile.read_bytes(self.context.root / path, path)
        return textfile.decode(path, data).readable.replace("\r\n", "\n")

    def package(self, workdir: str) -> Manifest | None:
        found = {row.file: row for row in self.context.rows(manifests.PROBE)}
        deploys = [w for _, w in self.file.commands(self.file.needed()) if w[0] == "pnpm" and "deploy" in w]
        if deploys and not self.origin(workdir, "package.json"):  # each makes a project of a workspace's package
            deploys = [words for words in deploys if workdir in words] or deploys
            named = {re.sub(r"^(?:--filter=)?(?:\./)?|\.\.\.$", "", word) for words in deploys for word in words}
            own = [row for row in self.copied_manifests if {row.name, folder_of(self.local(row.file))} & named]
            return own[0] if len(own) == 1 else None
        places = [self.origin(folder or "/", "package.json") for folder in upwards(workdir)]
        return next((found[p] for p in (*places, join(self.folder, "package.json")) if p in found), None)

    def hoisted_to(self, workdir: str) -> str:
        """The folder of the workspace that a package is in, or nothing."""
        above = ((folder, self.origin(folder or "/", "package.json")) for folder in upwards(workdir)[1:])
        return next(
            (f"{folder.rstrip('/')}/" for folder, path in above if path and '"workspaces"' in self.text(path)), ""
        )

    def manifests(self, runtime: str, workdir: str) -> list[Manifest]:
        """The manifests that say what is installed for the service."""
        if runtime == "node":
            return list(filter(None, [self.package(workdir)]))
        rows = [row for row in self.copied_manifests if row.ecosystem == "PyPI"]
        scripts = self.file.script(self.file.needed())
        named = [row for row in rows if row.file.endswith((".txt", ".in")) and posixpath.basename(row.file) in scripts]
        projects = [row for row in rows if not row.file.endswith((".txt", ".in"))]
        depth = min((row.file.count("/") for row in projects), default=0)
        return named + [row for row in projects if row.file.count("/") == depth]

    def source_of(self, workdir: str, path: str) -> str | None:
        """Like `origin`, but also for a module's name and for the output of a compiler."""
        stem = absolute(workdir, path).removesuffix(".js")
        stems = dict.fromkeys([stem, _BUILT.sub("src/", stem), _BUILT.sub("", stem)])
        endings = ("", ".js", ".ts", ".py", "/index.js", "/index.ts", "/__main__.py", "/__init__.py")
        return next(filter(None, (self.origin("/", each + end) for each in stems for end in endings)), None)

    def reached(self, entries: list[str]) -> set[str]:
        """The entry files, and all that they import, directly or not."""
        graph = self.context.derived(Graph)
        found = dict.fromkeys(entries)
        for file in (queue := list(found)):
            rows = [row for row in graph.out_of.get(file, ()) if row.kind != "type"]
            parents = [f"{folder}/__init__.py" for folder in upwards(folder_of(file))] if file.endswith(".py") else []
            for target in (*(row.target or row.built_from for row in rows), *parents):
                if target and target in self.context.files and target not in found:
                    found[target] = None
                    queue.append(target)
        return set(found)


def traced(folder: Path) -> Iterator[tuple[int, Traced]]:
    """The trace of the last `gather --deep` in the working tree: each row, with its line."""
    if (folder / TRACE).is_file():
        for number, line in enumerate(textfile.read_bytes(folder / TRACE, TRACE).splitlines(), 1):
            try:
                yield number, msgspec.json.decode(line, type=Traced)
            except msgspec.DecodeError as error:
                raise BadInput(f"{TRACE}:{number} is damaged ({error}); run `codegenie gather` again") from error
