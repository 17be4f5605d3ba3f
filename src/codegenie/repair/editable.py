"""Which files a repair may edit: a project's own source, and nothing that judges or builds it."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain

from codegenie.errors import BadInput
from codegenie.recipes.resolve import ParsedProject
from codegenie.recipes.syntax import language_of
from codegenie.repo.files import Commit
from codegenie.repo.paths import folder_of, inside, role_of, upwards
from codegenie.text import nested, textfile
from codegenie.text.textfile import TextFile

MOST_BYTES = 1 << 20
_LONGEST_MEAN_LINE = 200

_TOOLING = re.compile(
    r"(^|/)(\.|(scripts?|ci|testing|test[-_]?(utils?|helpers?|support|setup)|mocks?)[/.])"
    r"|(^|[/_.-])(tests?|specs?|e2e)[/_.-]|(^|/)test[^/]*\.py$|(^|/)global[-_.]?(setup|teardown)\b"
    r"|(^|/)(bin/(release|deploy|publish|build)|webpack|rollup|karma|jest|vitest)[.-]"
    r"|^(tools?|build|dist|out|coverage|hack)/"
    r"|(^|/)(setup|noxfile|toxfile|fabfile|dodo|pavement|sitecustomize|usercustomize|hatch_build|run_?tests?)\.py$"
    r"|(^|/)(gulpfile|gruntfile|jakefile|dangerfile|setup-?tests?|run-?tests?)\b"
    r"|(^|/)(vite|mocha|ava|babel|eslint|playwright|cypress|wdio|nyc|protractor|next|nuxt|tailwind|postcss)\."
    r"([\w-]+\.)*(config|conf|setup|workspace)\.|^[\w.-]+\.(config|conf)\.\w+$",
    re.IGNORECASE,
)
_USES_A_TEST_RUNNER = re.compile(
    r"""(require\(|from|import)\s*['"](node:test|mocha|chai|vitest|@jest/globals|tape|tap|ava|uvu|jasmine)['"/]"""
    r"|^\s*(import|from)\s+(pytest|unittest|nose|django\.test|invoke|nox)\b"
    r"""|^\s*(describe|it|test)(\.\w+)?\(\s*['"`]|^def test_""",
    re.MULTILINE,
)
_ASSERTS = re.compile(r"""(require\(|from)\s*['"](node:)?assert['"/]""")
_NAMED_AS_A_HELPER = re.compile(
    r"(?i)(^|[/_.-])(helpers?|fixtures?|fakes?|stubs?|mocks?|harness|support|matchers?|expect|assert\w*)[/_.-]"
)
_STARTS_A_PROGRAM = re.compile(r"(?i)(Dockerfile|Procfile|pyproject\.toml|setup\.cfg|package\.json|.*\.(ya?ml|html)$)")
_STARTED_BY_CONVENTION = re.compile(r"(^|/)((index|app|main|server|[aw]sgi)\.\w+$|(pages|app|api|routes|functions)/)")
_PYTHON_IMPORT = re.compile(r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|.*)")
_PATH_IN_QUOTES = re.compile(r"""['"`]([\w@~#./*:-]{1,200})(?=['"`$])""")
_RUNS = re.compile(
    r"\b(?:node|python[\d.]*|tsx|ts-node|bun|mocha|tape|tap|ava|pytest|unittest)\s([^&|;]*)|(\./[^\s&|;]+)"
)
_RUNNERS_SETTINGS = re.compile(r"\.mocharc\..*|(jest|vitest|vite|ava|playwright)\.config\..*")
_LOADED_BY_A_RUNNER = re.compile(
    r"""\b(?:\w*[sS]etup\w*|\w+Teardown|require|file|spec|testEnvironment|reporters?)['"]?\s*:\s*(\[[^]]*|\S+)"""
)
_STARTS_THE_PRODUCT = re.compile(r"(pre|post)?(start|dev|serve|server|watch|debug)\b")
_MAKE_STARTS_IT = re.compile(rf"^(run|{_STARTS_THE_PRODUCT.pattern}):.*(\n\t.*)*", re.MULTILINE)


def allowed(path: str, folder: str = "") -> bool:
    """As far as its path tells. `folder` is the project's, which may itself be an example or a fixture."""
    inner = posixpath.relpath(path, folder or ".")
    return bool(language_of(path)) and role_of(inner) == "source" and not _TOOLING.search(inner)


def read(files: Commit, paths: Iterable[str]) -> dict[str, TextFile]:
    """Those that are text as people write it, and no test under another name."""
    found = {}
    for path, data in files.read_many(paths, MOST_BYTES).items():
        try:
            file = textfile.decode(path, data)
        except BadInput:
            continue  # it cannot be parsed, so no repair is offered for it
        is_minified = len(file.text) > _LONGEST_MEAN_LINE * (file.text.count("\n") + 5)
        if not (is_minified or _USES_A_TEST_RUNNER.search(file.text)):
            found[path] = file
    return found


def sources(
    files: Commit, folder: str, python: bool, manifests: Mapping[str, bytes], commands: Iterable[str | None]
) -> dict[str, TextFile]:
    run = {place for command in commands for place in _run_through(files, command or "", folder)}
    for name, data in manifests.items():
        run.update(
            _named_in(
                json.dumps([_table(name, data, key) for key in ("jest", "mocha", "ava")]), posixpath.dirname(name)
            )
        )
        for script, command in _table(name, data, "scripts").items():
            if not _STARTS_THE_PRODUCT.match(script):
                run.update(_run_through(files, str(command), posixpath.dirname(name)))
    settings = (path for path in files.paths if _RUNNERS_SETTINGS.fullmatch(posixpath.basename(path)))
    for name, data in files.read_many(settings, MOST_BYTES).items():
        run.update(_named_in(textfile.decode(name, data).readable, posixpath.dirname(name)))
    patterns = [place.replace("**/", "*") for place in run if "*" in place]
    projects = {posixpath.dirname(name) for name in manifests}

    def is_run(path: str) -> bool:
        return path in run or posixpath.splitext(path)[0] in run or any(fnmatchcase(path, p) for p in patterns)

    def is_free(path: str) -> bool:
        is_tooling = posixpath.dirname(path) in projects and not allowed(posixpath.basename(path))
        return allowed(path, folder) and not (is_run(path) or is_tooling)

    found = read(files, (path for path in files.paths if path.endswith(".py") == python and is_free(path)))
    code = _texts(files, (path for path in files.paths if language_of(path) and path.endswith(".py") == python))
    tests = {
        path
        for path in code.keys() - found.keys()
        if role_of(posixpath.relpath(path, folder or ".")) == "test"
        or _USES_A_TEST_RUNNER.search(code[path])
        or (is_run(path) and re.search(r"(?i)test|spec|check|verify|smoke", path))
    }
    helpers = _helpers(files, code, tests, found)
    return {path: file for path, file in found.items() if not (path in helpers or _only_checks(path, found, manifests))}


def _texts(files: Commit, paths: Iterable[str]) -> dict[str, str]:
    own = (path for path in paths if not re.search(r"(^|/)(node_modules|site-packages)/", path))
    found = {}
    for path, data in files.read_many(own, MOST_BYTES).items():
        with suppress(BadInput):
            found[path] = textfile.decode(path, data).readable
    return found


def _helpers(files: Commit, code: Mapping[str, str], tests: set[str], sources: Collection[str]) -> set[str]:
    """The sources that only tests lead to, and that cannot be the product.

    A small project's only module is also imported by tests alone. So a file counts only if the product is seen to
    start elsewhere, or if it is named as a helper is.
    """
    project = ParsedProject(code)
    imported = {path: set(_imported_by(project, path)) for path in code}
    of_tests = _reached(tests, imported).intersection(sources)
    if not of_tests:
        return set()
    starters = (path for path in files.paths if _STARTS_A_PROGRAM.match(posixpath.basename(path)))
    texts = _texts(files, starters)
    declared = {word for path, text in texts.items() for word in _declared_in(path, text)}
    # A serverless handler is written as `src/users.create`.
    named = {_last_name(form) for word in declared for form in (word, word.rpartition(".")[0])}
    started = {word for path, text in texts.items() for word in _declared_in(path, _start_commands(path, text))}
    programs = {_last_name(word) for word in started if language_of(word) or re.fullmatch(r"[\w.]+:[a-z_]+", word)}
    entries = {path for path in sources if _last_name(path) in programs}
    candidates = {
        path
        for path in of_tests
        if _NAMED_AS_A_HELPER.search(path)
        or (_starts_elsewhere(path, entries, files) and not _STARTED_BY_CONVENTION.search(path))
    }
    # A module may also be loaded by a name in a text: an alias, a dotted path, or a folder that is read whole.
    by_name = defaultdict(set)
    for path in candidates:
        for name in _ways_to_name(path):
            by_name[name].add(path)
    for path in code.keys() - tests:
        for word in _PATH_IN_QUOTES.findall(code[path]):
            if not project.own_module(path, word):
                imported[path] |= by_name.get(_last_name(word), set())
    product = {path for path in code.keys() - tests if path not in candidates or _ways_to_name(path) & named}
    return candidates - _reached(product, {path: imported[path] for path in code.keys() - tests})


def _start_commands(path: str, text: str) -> str:
    """The part of a file that says where the product starts. Other files name programs for many other reasons."""
    name = posixpath.basename(path).lower()
    if name.startswith("dockerfile"):
        return "\n".join(re.findall(r"(?im)^\s*(?:CMD|ENTRYPOINT)\b.*", text))
    return text if name in ("package.json", "procfile") else ""


def _starts_elsewhere(path: str, entries: set[str], files: Commit) -> bool:
    """Any module of a Python package may be its public face, so entry points say nothing about one."""
    if path.endswith(".py"):
        return "/" not in path and "__init__.py" not in files.paths and bool(entries - {path})
    package = next((each for each in upwards(folder_of(path)) if inside(each, "package.json") in files.paths), "")
    return any(entry.startswith(inside(package, "")) for entry in entries - {path})


def _reached(starts: Iterable[str], imported: Mapping[str, set[str]]) -> set[str]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = imported.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def _imported_by(project: ParsedProject, path: str) -> Iterator[str]:
    text = project.texts[path]
    modules = [] if path.endswith(".py") else _PATH_IN_QUOTES.findall(text)
    for parent, names in _PYTHON_IMPORT.findall(text) if path.endswith(".py") else ():
        start = parent if parent.endswith(".") or not parent else f"{parent}."
        modules += [parent, *(start + name for name in re.findall(r"[\w.]+", names))]
    return filter(None, (project.own_module(path, module) for module in modules if module))


def _declared_in(path: str, text: str) -> Iterator[str]:
    """The words by which a manifest or a deployment may start or publish a file."""
    if posixpath.basename(path) == "package.json":
        with suppress(ValueError):
            manifest = json.loads(text)
            scripts = nested.table(manifest, "scripts").items()
            fields = [nested.at(manifest, key) for key in ("main", "module", "browser", "bin", "exports", "files")]
            text = json.dumps([*fields, *(command for name, command in scripts if _STARTS_THE_PRODUCT.match(name))])
    elif path.startswith(".") or role_of(path) == "test":
        return
    yield from re.findall(r"[\w./*:-]+", text)


def _last_name(word: str) -> str:
    """`./lib/a.js`, `lib.a:app` and `a/*.js` all give `a`."""
    word = re.sub(r":\w*$|/?\*.*|\.(py|[cm]?[jt]sx?)$", "", word)
    return re.split(r"[./]", word.rstrip("/"))[-1]


def _ways_to_name(path: str) -> set[str]:
    return {_last_name(path), *path.split("/")[:-1]}


def _only_checks(path: str, sources: Mapping[str, TextFile], manifests: Mapping[str, bytes]) -> bool:
    """It imports `assert`, and no dependency, is no entry point, and no other source names it: it serves the tests."""
    stem = posixpath.splitext(posixpath.basename(path))[0]
    if stem == "index" or not _ASSERTS.search(sources[path].text):
        return False
    declared = (name for manifest in manifests.items() for name in _table(*manifest, "dependencies"))
    if any(re.search(rf"['\"]{re.escape(name)}['\"/]", sources[path].text) for name in declared):
        return False
    others = (file.text for other, file in sources.items() if other != path)
    entry_points = (
        textfile.decode(name, data).readable for name, data in manifests.items() if name.endswith("package.json")
    )
    named = re.compile(rf"/{re.escape(stem)}['\"`.]|\b{re.escape(stem)}\.[cm]?[jt]s")
    return not any(map(named.search, chain(others, entry_points)))


def _run_through(files: Commit, command: str, folder: str) -> Iterator[str]:
    """Also by way of a shell script or a Makefile."""
    names = re.findall(r"[\w./-]+\.(?:ba)?sh\b", command) + ["Makefile"] * bool(re.search(r"\bmake\b", command))
    paths = {posixpath.normpath(posixpath.join(folder, name)) for name in names}.intersection(files.paths)
    scripts = [textfile.decode(name, data).readable for name, data in files.read_many(paths, MOST_BYTES).items()]
    for text in (command, *scripts):
        asked = " ".join([command, *re.findall(r"(?m)^\w[\w -]*:(.*)", text), *re.findall(r"MAKE\)(.*)", text)]).split()
        for found in _MAKE_STARTS_IT.finditer(text):
            text = text if found[1] in asked else text.replace(found[0], "")
        for line in text.splitlines():
            yield from _run_by(line, folder)


def _named_in(settings: str, folder: str) -> Iterator[str]:
    for found in _LOADED_BY_A_RUNNER.finditer(settings):
        for word in re.findall(r"[\w./*-]+", found[1].replace("<rootDir>", ".")):
            yield posixpath.normpath(posixpath.join(folder, word))


def _table(name: str, data: bytes, key: str) -> dict[str, object]:
    is_manifest = posixpath.basename(name) == "package.json"
    found = json.loads(textfile.decode(name, data).readable).get(key) if is_manifest else None
    return found if isinstance(found, dict) else {}


def _run_by(command: str, folder: str) -> Iterator[str]:
    for found in _RUNS.finditer(command):
        for word in re.split(r"[\s='\"]+", found[1] or found[2] or ""):
            for spelling in (word, word.replace(".", "/")) if word else ():
                yield posixpath.normpath(posixpath.join(folder, spelling))
