"""Finds the committed files that run with packages inside them, and the scripts that make them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.javascript.manifests import ACTION_FILES
from codegenie.repo.files import Commit, Files
from codegenie.text import nested, yamltext

_LOCKFILES = ("/package-lock.json", "/yarn.lock", "/pnpm-lock.yaml")
_OUTPUT = re.compile(r"(^|/)(dist|build|bundles?|public|static|out|assets)/.*\.[cm]?js$|(bundle|\.min)[^/]*\.[cm]?js$")
_BUNDLING_NAME = re.compile(r"bundle|build[:-](dist|bundle|prod|production|js|action)")
_PACKAGING_NAME = re.compile(r"package|dist")  # such a script may instead make an installer or an archive
_OTHER_NAME = re.compile(
    r"^server\b|\b(watch|serve|start|dev|development|tests?|publish|deploy|release|clean|lint|analy[sz]e)\b"
)
_BUNDLER = re.compile(
    r"(^|[\s&;|]|\.bin/)(ncc|esbuild|webpack(-cli)?|rollup|browserify|parcel|tsup|(vite|bun) build)(\s|$)"
)
_NEVER_ENDS = re.compile(r"\s(--watch|-w|--serve|serve|watch)(\s|=|$)")
_LABEL = re.compile(
    rb'(?m)^[ \t]*(?:;?// (?:\w+ MODULE: )?|/\*+/ "|")'  # a comment, or the key of a table of modules
    rb'[\w@.+/-]{0,300}node_modules/((?:@[\w.-]+/)?[\w.-]+)/[\w@.+/-]*js(?:"[:(]|\s*$)'
)


def outputs(files: Files, folder: str) -> list[str]:
    """The project's committed JavaScript that lies where a bundler would write it."""
    prefix = f"{folder}/" if folder else ""
    found = [path for path in files.paths if path.startswith(prefix) and _OUTPUT.search(path[len(prefix) :])]
    return _own(files, folder, found)


def scripts_that_bundle(scripts: Mapping[str, str], committed: Sequence[str], has_bundles: bool) -> list[str]:
    """The bundling scripts that `build` does not run. `has_bundles` says that a committed file is a known bundle."""
    build = scripts.get("build", "")

    def may_bundle(name: str) -> bool:
        is_other = name == "build" or _OTHER_NAME.search(name) or not re.fullmatch(r"\w[\w:.-]*", name)
        return not (is_other or _NEVER_ENDS.search(scripts[name]) or re.search(rf"run {re.escape(name)}(\s|$)", build))

    def is_named_so(name: str) -> bool:
        is_about_them = has_bundles or _BUNDLER.search(scripts[name]) or named_in(scripts[name], committed)
        return bool(_BUNDLING_NAME.fullmatch(name) or (_PACKAGING_NAME.fullmatch(name) and is_about_them))

    names = list(filter(may_bundle, scripts))
    running = [name for name in names if _BUNDLER.search(scripts[name]) and not _BUNDLER.search(build)]
    chosen = list(dict.fromkeys([*filter(is_named_so, names), *running]))
    inner = {word for name in chosen for word in re.findall(r"\brun ([\w:.-]+)", scripts[name])}
    return [name for name in chosen if name not in inner]


def named_in(command: str, paths: Sequence[str]) -> list[str]:
    """The paths that a command mentions."""
    words = [word.removeprefix("./") for word in re.findall(r"[\w./@-]+", command)]
    return [path for path in paths if any(f"/{path}".endswith(f"/{word}") for word in words if "/" in word)]


def made_by(command: str, paths: Sequence[str]) -> list[str]:
    """The committed files that a script is likely to write. A bundler may have their names in its settings."""
    return named_in(command, paths) or (list(paths) if _BUNDLER.search(command) else [])


def holds_every_import(code: bytes) -> bool:
    """Whether a file is an ncc bundle, which holds all that is imported and labels only some of it."""
    return b"__nccwpck_require__" in code


def embedded(code: bytes) -> set[str]:
    """The packages that a bundle holds, by the paths with which webpack and esbuild label its modules."""
    return {name.decode() for name in _LABEL.findall(code)}


def action_entries(files: Files, folder: str) -> list[str]:
    """The entry files of the project's GitHub actions. A runner installs nothing, so they hold all their imports."""
    actions = [path for path in files.paths if posixpath.basename(path) in ACTION_FILES]
    return _own(files, folder, {entry for path in actions for entry in _entries(files, path)})


def committed_copies(files: Files, folder: str) -> dict[str, str]:
    """The packages that the repository commits under the project's node_modules, each with the folder of a copy."""
    copies: dict[str, str] = {}
    for path in files.installed if isinstance(files, Commit) else ():
        if path.startswith(posixpath.join(folder, "node_modules/")) and path.endswith("/package.json"):
            copy = posixpath.dirname(path)
            copies.setdefault(copy.rpartition("node_modules/")[2], copy)
    return copies


def _own(files: Files, folder: str, paths: Iterable[str]) -> list[str]:
    """The paths that are plain files of the project, and not of another project below it."""
    prefix = f"{folder}/" if folder else ""
    locked = {posixpath.dirname(path) for path in files.paths if path.endswith(_LOCKFILES)}
    inner = tuple(f"{place}/" for place in locked if place != folder and place.startswith(prefix))
    return sorted(
        path for path in paths if path.startswith(prefix) and files.is_plain(path) and not path.startswith(inner)
    )


def _entries(files: Files, path: str) -> Iterator[str]:
    try:
        action = documents.document(files, path, yamltext.load)
    except Unreadable:  # a runner cannot start it either
        return
    runs = nested.table(action.value if action else {}, "runs")
    if nested.text(runs, "using").startswith("node"):
        for name in filter(None, (nested.text(runs, key) for key in ("main", "pre", "post"))):
            entry = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            # The helpers of a repository's own workflows are seldom bundled, and then run after an install.
            if not path.startswith(".github/") or "/dist/" in entry:
                yield entry
