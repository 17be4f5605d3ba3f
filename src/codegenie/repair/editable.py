"""Which files a repair may edit: a project's own source, and nothing that judges or builds it.

A repository can mix languages, so a path or a command is held against the conventions of every one.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from codegenie.ecosystems.contract import Ecosystem
from codegenie.ecosystems.layout import MOST_BYTES, STARTS_THE_PRODUCT, Layout
from codegenie.recipes.languages import grammar_of
from codegenie.repair.helpers import LAYOUTS, helpers_of_tests, read_texts
from codegenie.repo.files import Commit
from codegenie.repo.paths import COMPONENTS, Role, language_of, role_of, upwards
from codegenie.text import textfile
from codegenie.text.textfile import TextFile

_LONGEST_MEAN_LINE = 200

_TOOLING = re.compile(
    r"(^|/)(\.|(scripts?|ci|testing|test[-_]?(utils?|helpers?|support|setup)|mocks?)[/.])"
    r"|(^|[/_.-])(tests?|specs?|e2e)[/_.-]|(^|/)(setup-?tests?|run-?tests?)\b"
    r"|(^|/)bin/(release|deploy|publish|build)[.-]|^(tools?|build|dist|out|coverage|hack)/"
    r"|^[\w.-]+\.(config|conf)\.\w+$|" + "|".join(layout.TOOLING for layout in LAYOUTS),
    re.IGNORECASE,
)
_TEST_CODE = re.compile("|".join(layout.TEST_CODE for layout in LAYOUTS), re.MULTILINE)
_EXPECTED = re.compile(r"(?i)(^|/)_*(fixtures?|snapshots?|testdata|expected)_*/")
_RUNS = re.compile(rf"\b(?:{'|'.join(layout.PROGRAMS for layout in LAYOUTS)})\s([^&|;]*)|(\./[^\s&|;]+)")
_MAKE_RULE_THAT_STARTS = re.compile(rf"^(run|{STARTS_THE_PRODUCT}):.*(\n\t.*)*", re.MULTILINE)


def allowed(path: str, folder: str = "") -> bool:
    """Whether a file may be edited, going by its path from the project's `folder`, which may itself be a fixture."""
    inner = posixpath.relpath(path, folder or ".")
    return bool(grammar_of(path)) and role_of(inner) == "source" and not _TOOLING.search(inner)


def read(files: Commit, paths: Iterable[str]) -> dict[str, TextFile]:
    """Reads the files that are text as people write it, and that are not tests under another name."""
    found = {}
    for path, file in read_texts(files, paths).items():
        if not (_is_minified(file) or _TEST_CODE.search(file.text)):
            found[path] = file
    return found


def having_role(
    role: Role, files: Commit, folder: str, ecosystem: Ecosystem, members: Collection[str]
) -> dict[str, TextFile]:
    """A project's code or its tests, without the data that they compare with. `members` are its workspaces' folders."""
    marked = {posixpath.dirname(path) for path in files.paths if posixpath.basename(path) in ecosystem.project_files}
    source, own = re.compile(ecosystem.load_layout().SOURCE), {folder, *members}

    def belongs(path: str) -> bool:
        inner = posixpath.relpath(path, folder or ".")
        home = next((above for above in upwards(posixpath.dirname(path)) if above in own or above in marked), None)
        return home in own and role_of(inner) == role and not _EXPECTED.search(inner)

    has_components = role == "source" and source.search("a.js")
    code = (
        p
        for p in files.paths
        if (grammar_of(p) and source.search(p)) or (has_components and language_of(p) in COMPONENTS)
    )
    return {path: file for path, file in read_texts(files, filter(belongs, code)).items() if not _is_minified(file)}


def _is_minified(file: TextFile) -> bool:
    return len(file.text) > _LONGEST_MEAN_LINE * (file.text.count("\n") + 5)


def sources(
    files: Commit, folder: str, layout: Layout, manifests: Mapping[str, bytes], commands: Iterable[str | None]
) -> dict[str, TextFile]:
    """Every file that a repair may edit. `commands` are the project's gates, whose own files are off limits."""
    tooling = [*((command, folder) for command in commands if command), *layout.tooling_commands(manifests)]
    run = {place for command, start in tooling for place in _files_run(files, command, start)}
    run.update(layout.loaded_by_runners(files, manifests))
    patterns = [place.replace("**/", "*") for place in run if "*" in place]
    projects = {posixpath.dirname(name) for name in manifests if not allowed(name, folder)}

    def is_run(path: str) -> bool:
        return path in run or posixpath.splitext(path)[0] in run or any(fnmatchcase(path, p) for p in patterns)

    def is_free(path: str) -> bool:
        is_tooling = posixpath.dirname(path) in projects and not allowed(posixpath.basename(path))
        return allowed(path, folder) and not (is_run(path) or is_tooling or path in manifests)

    paths = [path for path in files.paths if grammar_of(path) and re.search(layout.SOURCE, path)]
    found = read(files, filter(is_free, paths))
    code = {path: file.readable for path, file in read_texts(files, paths).items()}
    tests = {
        path
        for path in code.keys() - found.keys()
        if role_of(posixpath.relpath(path, folder or ".")) == "test"
        or _TEST_CODE.search(code[path])
        or (is_run(path) and re.search(r"(?i)test|spec|check|verify|smoke", path))
    }
    helpers, texts = helpers_of_tests(files, layout, code, tests, found), {path: found[path].text for path in found}
    return {path: found[path] for path in found if not (path in helpers or layout.only_checks(path, texts, manifests))}


def _files_run(files: Commit, command: str, folder: str) -> Iterator[str]:
    """The paths and globs that a command runs, itself or by way of a shell script or a Makefile."""
    names = re.findall(r"[\w./-]+\.(?:ba)?sh\b", command)
    if re.search(r"\bmake\b", command):
        names.append("Makefile")
    paths = {posixpath.normpath(posixpath.join(folder, name)) for name in names}.intersection(files.paths)
    scripts = [textfile.decode(name, data).readable for name, data in files.read_many(paths, MOST_BYTES).items()]
    for text in (command, *scripts):
        asked = " ".join([command, *re.findall(r"(?m)^\w[\w -]*:(.*)", text), *re.findall(r"MAKE\)(.*)", text)]).split()
        for rule in _MAKE_RULE_THAT_STARTS.finditer(text):
            if rule[1] not in asked:
                text = text.replace(rule[0], "")
        for found in (found for line in text.splitlines() for found in _RUNS.finditer(line)):
            for word in filter(None, re.split(r"[\s='\"]+", found[1] or found[2] or "")):
                for spelling in (word, word.replace(".", "/")):  # as a path, and as a dotted module
                    yield posixpath.normpath(posixpath.join(folder, spelling))
