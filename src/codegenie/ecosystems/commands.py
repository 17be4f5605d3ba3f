"""What the commands of a CI job are for: the record in which a language says so, and the commands of no language."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files
from codegenie.text import textfile
from codegenie.text.textfile import TextFile

CHECKOUT_VARIABLE = "CODEGENIE_CHECKOUT"
CHECKOUT = f"${{{CHECKOUT_VARIABLE}}}"
"""Stands for the top of the scratch checkout, whose path is known only when a trial starts."""


class Purpose(StrEnum):
    """What a command does. The value finishes a sentence that starts with "it"."""

    INSTALL = "installs the project's packages"
    TEST = "runs tests"
    STEP = "prepares the tests"
    BUILD = "builds the project"
    GATE = "is left to the build gate"
    NOTHING = "changes nothing"
    WAIT = "waits for a service"
    LINT = "lints or formats"
    DOCS = "builds documentation"
    REPORT = "reports coverage"
    UPLOAD = "uploads results"
    PUBLISH = "packages, publishes or deploys"
    TOOL = "installs or sets up a tool"
    SYSTEM = "changes the system"
    CONTAINER = "needs a container engine"
    NETWORK = "needs the network"
    BROWSER = "needs a browser"
    UNDO = "would change the tree under test"
    FOREIGN = "belongs to another project"
    LATE = "comes after the tests"
    REPEAT = "runs the same tests again"
    UNREAD = "is not a shell script that can be read"


class Setting(NamedTuple):
    """A variable's value, and where it is written."""

    value: str
    file: str
    line: int | None


@dataclass(frozen=True)
class Script:
    """Text for a shell of its own. One with no `file` stands in for the command that led to it."""

    text: str
    file: str = ""
    line: int | None = None
    folder: str | None = None  # from the top of the repository; None is the caller's
    variables: Mapping[str, Setting] = field(default_factory=dict)
    name: str = ""  # what people call it, which may tell its purpose where its commands do not
    arguments: Sequence[str] = ()


@dataclass(frozen=True)
class Opened:
    """What a command would run."""

    scripts: Sequence[Script]
    # When the scripts are run in its place: always, if any of their commands cannot run as it is, or only if one of
    # them would do harm.
    replaces: Literal["always", "if changed", "if harmful"] = "always"
    name: str = ""
    spelling: str | None = None  # the command as it is run if it is not replaced
    is_build: bool = False


@dataclass(frozen=True)
class Call:
    """One command, where a job would run it."""

    words: Sequence[str]  # expanded, and without quotes
    written: Sequence[str]  # the same words as the script has them
    redirections: str
    folder: str
    variables: Mapping[str, str]
    files: Files
    manager: str  # that of the project which is described
    runtime: str  # the version that the tests will run on, or empty

    def after(self, count: int, *before: str) -> str:
        """The command's text, with `before` in place of its first words."""
        return " ".join([*before, *self.written[count:]]) + self.redirections

    def path(self, name: str) -> str:
        return resolved(self.folder, name)

    def read(self, name: str) -> TextFile | None:
        return read_text(self.files, self.path(name))


@dataclass(frozen=True, kw_only=True)
class CommandRules:
    """A language's commands. Each pattern is matched at the start of a command, whose program has no folder."""

    programs: str  # the runtime and its managers
    launchers: str  # words that only start the command that follows them
    purposes: Sequence[tuple[str, Purpose]]  # the first match decides
    open: Callable[[Call], Opened | None]
    usual_tests: Sequence[tuple[str, str]] = ()  # with no CI: a file, and the command to read if it is there
    # With no CI: what the tests in a folder need first, by the signs in its files.
    usual_steps: Callable[[Files, str], Sequence[Script]] = lambda files, folder: ()
    travis_scripts: Mapping[str, str] = field(default_factory=dict)  # by `language`, for a job that has no `script`
    orb_commands: Mapping[str, str]  # what the jobs and commands of CircleCI's orbs run, by `owner/orb/name`
    # For a GitHub action that has no `NAME-version` input: from its `uses` and inputs, the runtime and its version.
    set_up_by: Callable[[str, Mapping[str, str]], str | None] = lambda uses, given: None
    manifest_test: Callable[[Files, str, Inventory], str | None]  # the test command in a folder that nothing else names
    partial_flags: str  # the flags that leave a part of the tests to another machine
    mode_variables: Collection[str] = ()  # a test runner sets these itself, unless they are set already
    drivers: Mapping[str, str]  # for each service, the packages that talk to it
    suffixes: tuple[str, ...]  # of source files
    installs_tool: Callable[[str], bool] = lambda command: False  # the manager provides what this command installs

    def purpose(self, command: str) -> Purpose | None:
        while True:
            if found := purpose_by(self.purposes, command):
                return found
            if not (launcher := re.match(rf"(?:{self.launchers}) ", command)):
                return None
            command = re.sub(r"^\S*/\.?bin/", "", command[launcher.end() :])


def purpose_by(purposes: Sequence[tuple[str, Purpose]], command: str) -> Purpose | None:
    return next((purpose for pattern, purpose in purposes if re.match(rf"(?:{pattern})(?= |$)", command)), None)


def resolved(folder: str, name: str) -> str:
    """A path from the top of the repository, which is empty for the top itself."""
    if name.startswith(CHECKOUT):
        folder, name = "", name.removeprefix(CHECKOUT).lstrip("/")
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path


def read_text(files: Files, path: str) -> TextFile | None:
    """One of the repository's files, with LF line ends. Raises BadInput."""
    data = files.read(path) if path in files.paths else None
    return None if data is None else TextFile(path, re.sub(r"\r\n?", "\n", textfile.decode(path, data).readable))


def purpose_of_name(name: str) -> Purpose | None:
    """What the name of a step, script or target says that it is for."""
    words = set(re.findall(r"[a-z][a-z\d]*", name.lower()))
    if words & {"docs", "doc", "documentation", "storybook"} and not words & {"install", "and"}:
        return Purpose.DOCS
    if words & {"install", "setup", "set", "prepare", "generate", "migrate", "create", "start", "seed", "init", "wait"}:
        return None
    tests = bool(words & {"test", "tests", "unittest", "unittests", "runtests", "spec", "specs", "unit", "testing"})
    for named, purpose in _NAMES:
        if words & set(named.split()) and not words & {"build", "and", "with"}:
            return purpose
    return Purpose.TEST if tests and not words & {"build", "compile", "db", "database", "data", "env"} else None


_NAMES = (
    (
        "lint linter linters linting eslint format formatting fmt prettier style codestyle typecheck typechecking "
        "typing types tsd dtslint spellcheck spelling audit license licenses size commitlint",
        Purpose.LINT,
    ),
    ("deploy publish release", Purpose.PUBLISH),
    ("upload codecov coveralls notify", Purpose.UPLOAD),
    ("browser browsers cypress playwright selenium saucelabs browserstack", Purpose.BROWSER),
)

GENERAL = (
    (r"\S+( -\S+)* (--version|-version|--help)|(echo|printf|cat|ls|pwd|env|printenv|which|whoami|id|uname|date|df|du"
     r"|free|nproc|tree|head|tail|wc|true|false|:|\[\[?|test|type|hash|command -v|grep|diff|cmp|set|shopt|trap|shift"
     r"|ulimit|umask|wait|exit|return|break|continue|read|ps|lsb_release|locale|tput|sort|uniq|cut|tr|awk|jq)"
     r"|git (status|diff|log|show|rev-parse|describe|branch|ls-files)", Purpose.NOTHING),
    (r"sleep|pg_isready|dockerize|wait-?(on|for|port)\S*|nc|mysqladmin .*ping|redis-cli .*ping", Purpose.WAIT),
    (r"sudo|su|apt|apt-get|apt-key|add-apt-repository|aptitude|dpkg|apk|yum|dnf|pacman|snap|brew|choco|systemctl"
     r"|service|sysctl|locale-gen|update-\S+|ldconfig|mount|useradd|adduser|chown|pg_ctl\S*|pg_createcluster"
     r"|/etc/init\.d/\S+|kill|pkill|killall", Purpose.SYSTEM),
    (r"docker|docker-compose|podman|podman-compose|buildah|kind|minikube", Purpose.CONTAINER),
    (r"codecov\S*|coveralls|cc-test-reporter|codeclimate\S*|codacy\S*|sonar-scanner|bash <\(curl.*", Purpose.UPLOAD),
    (r"git (push|tag|commit)|gh|aws|gcloud|gsutil|az|kubectl|helm|terraform|heroku|vercel|netlify|flyctl|firebase"
     r"|serverless|scp|ssh|ssh-add|ssh-agent|ssh-keyscan|goreleaser", Purpose.PUBLISH),
    (r"git (checkout|switch|reset|restore|clean|stash|pull|merge|rebase|apply|am|revert|cherry-pick)", Purpose.UNDO),
    (r"curl|wget|git (clone|fetch|submodule|lfs|remote)|ping", Purpose.NETWORK),
    (r"shellcheck|shfmt|hadolint|actionlint|yamllint|markdownlint\S*|codespell|typos|pre-commit|trivy|snyk|semgrep"
     r"|gitleaks", Purpose.LINT),
    (r"Xvfb|chromedriver|geckodriver|google-chrome\S*|firefox", Purpose.BROWSER),
    (r"asdf|mise|conda|mamba|micromamba|rustup|rvm|circleci(-agent)?", Purpose.TOOL),
    (r"go|cargo|mvnw?|gradlew?|bundle|gem|rake|composer|phpunit|dotnet|mix|deno|swift", Purpose.FOREIGN),
)  # fmt: skip
