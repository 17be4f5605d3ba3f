"""What a project's test job installs, read from its commands. None of them is run, and none chooses an index."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from codegenie.ecosystems.python import needs, pep503
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pip.layout import Included
from codegenie.ecosystems.python.settings import is_public
from codegenie.repo.files import Files

FOR_TESTS = re.compile(r"(?<![a-z])(tests?|testing|pytest|unittests?)(?![a-z])|^(dev|develop|development|ci)$")
"""The names of the extras and groups that tests are likely to need."""

_INSTALLS = re.compile(r"(?:^|[ /])(?:pip[\d.]*|pipenv)(?: -\S+)* install |(?:^| )(?:pip-sync|uv pip sync) ")
_SELECTS = re.compile(r"(?:^| )(poetry|pdm|uv)(?: -\S+)* (?:install|sync|run) ")
_EXTRA_FLAGS = {"-E", "--extra", "--extras", "-G"}
_GROUP_FLAGS = {"-G", "--group", "--only-group", "--with", "--only"}
_FILE_FLAGS = {"-r", "--requirement", "--requirements", "--with-requirements"}
_WITH_A_VALUE = _EXTRA_FLAGS | _GROUP_FLAGS | _FILE_FLAGS | {
    "-c", "--constraint", "--constraints", "-f", "--find-links", "-i", "--index-url", "--extra-index-url", "--index",
    "--trusted-host", "-t", "--target", "--prefix", "--root", "--src", "--cache-dir", "--upgrade-strategy", "-p",
    "--python", "--no-binary", "--only-binary", "--progress-bar", "--timeout", "--default-timeout", "--retries",
    "--use-feature", "--use-deprecated", "-C", "--config-settings", "--global-option", "--install-option", "--log",
    "--exists-action", "--proxy", "--cert", "--resolution", "--prerelease", "--without", "--categories",
}  # fmt: skip
# These install, publish or report, and no test imports them.
_NOT_FOR_TESTS = re.compile(
    r"pip|pip-tools|pipenv|pipx|poetry|poetry-plugin-.*|pdm|hatch|uv|tox|tox-.*|nox|twine|coveralls|python-coveralls"
    r"|codecov|codecov-cli|codacy-coverage|pre-commit"
)


@dataclass
class Wanted:
    """Filled in as the commands are read."""

    packages: list[Need] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # other projects of the repository, from this one's folder
    extras: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    all_extras: bool = False

    def takes_extra(self, name: str) -> bool:
        name = pep503.normalise(name)
        return self.all_extras or name in self.extras or bool(FOR_TESTS.search(name))

    def takes_group(self, name: str) -> bool:
        name = pep503.normalise(name)
        return name in self.groups or bool(FOR_TESTS.search(name))


def read(files: Files, folder: str, commands: Iterable[str]) -> Wanted:
    wanted = Wanted()
    for words in _simple_commands(commands):
        line = " ".join(re.sub(r"\s", "_", word) for word in words) + " "
        if not (found := _INSTALLS.search(line) or _SELECTS.search(line)):
            continue
        arguments = list(_arguments(words[line.count(" ", 0, found.end()) :], stop=found[0].endswith(" run ")))
        if any(flag in ("-i", "--index-url") for flag, _ in arguments):  # the user's index has other builds, or none
            continue
        for flag, value in arguments:
            names = set(map(pep503.normalise, value.replace(",", " ").split()))
            wanted.all_extras |= flag == "--all-extras"
            if flag in _FILE_FLAGS or (not flag and found.re is _INSTALLS and found[0].endswith("sync ")):
                wanted.packages += in_file(files, _locate(files, folder, value))
            elif (not flag and found.re is _INSTALLS) or (flag == "--with" and "uv" in found.groups()):
                _add_target(wanted, files, folder, value)
            else:
                wanted.extras |= names if flag in _EXTRA_FLAGS else set()
                wanted.groups |= names if flag in _GROUP_FLAGS else set()
    wanted.packages = [need for need in wanted.packages if not _NOT_FOR_TESTS.fullmatch(need.name)]
    return wanted


def in_file(files: Files, path: str) -> list[Need]:
    """The packages that a requirements file takes from the user's index."""
    included = Included(files, [path], {})
    if not all(is_public(url) for file in included.parsed.values() for url in file.options("--index-url")):
        return []
    required = (file for name, file in included.parsed.items() if name in included.required)
    return [line.need for file in required for line in file.lines if line.need and not line.need.url]


def is_installable(files: Files, folder: str) -> bool:
    script, project = (posixpath.normpath(posixpath.join(folder, name)) for name in ("setup.py", "pyproject.toml"))
    tables = rb"(?m)^\s*\[(project|build-system)\]"
    return script in files.paths or (project in files.paths and bool(re.search(tables, files.read(project) or b"")))


def _simple_commands(commands: Iterable[str]) -> Iterator[list[str]]:
    text = re.sub(r"\$\{\{.*?\}\}|\$\(.*?\)", "$UNKNOWN", "\n".join(commands).replace("\\\n", " "))
    for line in text.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # a quote that runs over several lines is a script's text, and no install
            continue
        ends = [at for at, token in enumerate(tokens) if not token.strip(";&|")]
        yield from (tokens[start + 1 : end] for start, end in zip([-1, *ends], [*ends, len(tokens)], strict=True))


def _arguments(words: list[str], stop: bool) -> Iterator[tuple[str, str]]:
    """Each flag with its value. A word that stands alone has no flag, and with `stop` it begins another command."""
    rest = iter(words)
    for word in rest:
        if attached := re.fullmatch(r"(--[\w-]+)=(.*)|(-[rcEGi])=?(.+)|-[Uqv]*(e)=?(.+)", word):
            flag, value = attached[1] or attached[3] or "--editable", attached[2] or attached[4] or attached[6] or ""
            yield "" if flag == "--editable" else flag, value
        elif re.fullmatch(r"-[Uqv]+r", word):
            yield "-r", next(rest, "")
        elif word.startswith("-"):
            yield word, next(rest, "") if word in _WITH_A_VALUE else ""
        elif stop or re.match(r"\d?[<>]", word):
            return
        else:
            yield "", word


def _locate(files: Files, folder: str, path: str) -> str:
    """A job runs in the project's folder or at the top of the repository."""
    own = posixpath.normpath(posixpath.join(folder, path))
    return own if own in files.paths or is_installable(files, own) else posixpath.normpath(path)


def _add_target(wanted: Wanted, files: Files, folder: str, target: str) -> None:
    place, _, extras = target.removesuffix("]").partition("[")
    if not (place.startswith(".") or "/" in place):
        if (need := needs.parse(target)) and not need.url:
            wanted.packages.append(need)
    elif (path := _locate(files, folder, place)) == (folder or "."):
        wanted.extras |= {pep503.normalise(extra.strip()) for extra in extras.split(",") if extra.strip()}
    elif is_installable(files, path):
        wanted.folders.append(f"./{posixpath.relpath(path, folder or '.')}")
