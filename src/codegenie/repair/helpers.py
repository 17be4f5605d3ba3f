"""Finds the files that look like source but only serve the tests. A repair that edited one could fake a pass."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from codegenie.ecosystems.layout import MOST_BYTES, QUOTED_PATH, Layout
from codegenie.ecosystems.model import reachable
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.errors import BadInput
from codegenie.recipes.languages import grammar_of
from codegenie.recipes.resolve import ParsedProject
from codegenie.repo.files import Commit, is_own_path
from codegenie.repo.paths import role_of
from codegenie.text import textfile
from codegenie.text.textfile import TextFile

LAYOUTS = [ecosystem.load_layout() for ecosystem in ECOSYSTEMS]
_SOURCE_SUFFIX = "|".join(layout.SOURCE for layout in LAYOUTS)
_NAMED_AS_A_HELPER = re.compile(
    r"(?i)(^|[/_.-])(helpers?|fixtures?|fakes?|stubs?|mocks?|harness|support|matchers?|expect|assert\w*)[/_.-]"
)
_MAY_START_A_PROGRAM = re.compile(
    rf"(?i)Dockerfile|Procfile|.*\.(ya?ml|html)$|{'|'.join(layout.MANIFESTS for layout in LAYOUTS)}"
)
_STARTED_BY_CONVENTION = re.compile(r"(^|/)((index|app|main|server|[aw]sgi)\.\w+$|(pages|app|api|routes|functions)/)")
_WORD = re.compile(r"[\w./*:-]+")


def read_texts(files: Commit, paths: Iterable[str]) -> dict[str, TextFile]:
    """Reads the project's own files. One that cannot be decoded cannot be parsed or repaired, and is left out."""
    found = {}
    for path, data in files.read_many(filter(is_own_path, paths), MOST_BYTES).items():
        with suppress(BadInput):
            found[path] = textfile.decode(path, data)
    return found


def helpers_of_tests(
    files: Commit, layout: Layout, code: Mapping[str, str], tests: set[str], sources: Collection[str]
) -> set[str]:
    """The `sources` that only tests lead to, and that cannot be the product.

    A small project's only module is also imported by tests alone. So a file counts only if the product is seen to
    start elsewhere, or if it is named as a helper is.
    """
    project = ParsedProject(code)
    imports = {
        path: {own for name in layout.imported_modules(text) if name and (own := project.own_module(path, name))}
        for path, text in code.items()
    }
    used_by_tests = reachable(tests, lambda path: imports[path]).intersection(sources)
    if not used_by_tests:
        return set()
    mentioned, started = _named_by_deployments(files)
    entry_points = {path for path in sources if _last_name(path) in started}
    candidates = {
        path
        for path in used_by_tests
        if _NAMED_AS_A_HELPER.search(path)
        or (layout.starts_elsewhere(path, entry_points, files) and not _STARTED_BY_CONVENTION.search(path))
    }
    # A module may also be loaded by a name in a string: an alias, a dotted path, or a folder that is read whole.
    by_name = defaultdict(set)
    for path in candidates:
        for name in _ways_to_name(path):
            by_name[name].add(path)
    for path in code.keys() - tests:
        for word in re.findall(QUOTED_PATH, code[path]):
            if not project.own_module(path, word):
                imports[path] |= by_name.get(_last_name(word), set())
    product = {path for path in code.keys() - tests if path not in candidates or _ways_to_name(path) & mentioned}
    return candidates - reachable(product, lambda path: () if path in tests else imports[path])


def _named_by_deployments(files: Commit) -> tuple[set[str], set[str]]:
    """The names that manifests and deployment files mention, and the names of the programs that they start."""
    mentioned: set[str] = set()
    started: set[str] = set()
    paths = (path for path in files.paths if _MAY_START_A_PROGRAM.match(posixpath.basename(path)))
    for path, file in read_texts(files, paths).items():
        name, text = posixpath.basename(path), file.readable
        owners = (layout for layout in LAYOUTS if re.fullmatch(layout.MANIFESTS, name))
        if (starts := next((layout.product_text(text) for layout in owners), None)) is not None:
            text = starts
        elif path.startswith(".") or role_of(path) == "test":
            continue
        elif name.lower().startswith("dockerfile"):
            starts = "\n".join(re.findall(r"(?im)^\s*(?:CMD|ENTRYPOINT)\b.*", text))
        else:  # the other files name programs for many reasons besides starting the product
            starts = text if name.lower() == "procfile" else ""
        # A serverless handler is written as `src/users.create`.
        mentioned.update(_last_name(form) for word in _WORD.findall(text) for form in (word, word.rpartition(".")[0]))
        programs = (word for word in _WORD.findall(starts) if grammar_of(word) or re.fullmatch(r"[\w.]+:[a-z_]+", word))
        started.update(map(_last_name, programs))
    return mentioned, started


def _last_name(word: str) -> str:
    """`./lib/a.js`, `lib.a:app` and `a/*.js` all give `a`."""
    word = re.sub(rf":\w*$|/?\*.*|{_SOURCE_SUFFIX}", "", word)
    return re.split(r"[./]", word.rstrip("/"))[-1]


def _ways_to_name(path: str) -> set[str]:
    return {_last_name(path), *path.split("/")[:-1]}
