"""The user's settings, which are trusted, and a repository's, which are not."""

import os
import posixpath
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, TypeVar, get_args

import msgspec
import platformdirs

from codegenie.errors import BadInput

REPO_CONFIG = ".codegenie/config.toml"
FORMAT_VERSION = 1
_TRUSTED = {"advisories", "eval", "forges", "learn", "models", "runtimes", "sandbox", "skills"}
_OSV = "https://storage.googleapis.com/osv-vulnerabilities"
_KEV = "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json"
_EPSS = "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz"

Text = Annotated[str, msgspec.Meta(min_length=1)]
Url = Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?\Z")]
Origin = Annotated[str, msgspec.Meta(pattern=r"^https?://[\w.-]+(:\d+)?\Z")]
Variable = Annotated[str, msgspec.Meta(pattern=r"^[A-Z_][A-Z0-9_]*\Z")]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a TOML file that people write. An unknown key is an error."""


class AdvisorySettings(_Table, frozen=True):
    url: Text = _OSV
    max_age_hours: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 24
    kev_url: str | None = None
    epss_url: str | None = None

    def feeds(self) -> dict[Literal["KEV", "EPSS"], str]:
        """The feeds to sync. Whoever takes advisories from a mirror gets no public feed without naming it."""
        kev, epss = (_KEV, _EPSS) if self.url == _OSV else ("", "")
        urls: dict[Literal["KEV", "EPSS"], str] = {
            "KEV": kev if self.kev_url is None else self.kev_url,
            "EPSS": epss if self.epss_url is None else self.epss_url,
        }
        return {feed: url for feed, url in urls.items() if url}


Days = Annotated[float, msgspec.Meta(ge=0, le=36500)]
MethodName = Literal["lock", "range", "parent", "override", "major"]  # the strictest first, as in the next
Engines = Literal["strict", "majors", "ignore"]
Grouping = Literal["risk", "single", "package"]
PullCount = Annotated[int, msgspec.Meta(ge=1, le=1000)]
Label = Annotated[str, msgspec.Meta(pattern=r"^[^\s,][^\x00-\x1f,]{0,49}\Z")]  # GitLab puts commas between labels


class FixSettings(_Table, frozen=True):
    cooldown_days: Days = 3
    max_method: MethodName = "major"
    skip: tuple[Text, ...] = ()
    allow_unexercised: bool = False
    require_tests: bool = False  # a change that cannot be tested gets no branch
    engines: Engines = "majors"
    search_minutes: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 20  # for each project
    no_derived_repairs: bool = False
    model: str | None = None  # repairs breaking upgrades
    agent_command: str | None = None  # repairs them with that model, in place of our own prompt
    grouping: Grouping = "risk"
    max_pull_requests: PullCount = 5  # open at once, for each task and base branch
    drafts: bool = True
    labels: tuple[Label, ...] = ("dependencies", "security")
    request_review: bool = True
    release_branches: tuple[Text, ...] = ()


class RepoFixSettings(_Table, frozen=True):
    """A repository's own policy. Each default is the most lenient value, since only a stricter one has an effect."""

    cooldown_days: Days = 0
    max_method: MethodName = "major"
    skip: tuple[Text, ...] = ()
    allow_unexercised: bool = True
    require_tests: bool = False
    engines: Engines = "ignore"
    no_derived_repairs: bool = False
    max_pull_requests: PullCount = 1000
    drafts: bool = True
    release_branches: tuple[Text, ...] = ()
    # These are matters of taste, in which the repository has the last word.
    grouping: Grouping | None = None
    labels: tuple[Label, ...] | None = None
    request_review: bool | None = None

    def tighten(self, user: FixSettings) -> FixSettings:
        return msgspec.structs.replace(
            user,
            cooldown_days=max(user.cooldown_days, self.cooldown_days),
            max_method=min(user.max_method, self.max_method, key=get_args(MethodName).index),
            skip=user.skip + self.skip,
            allow_unexercised=user.allow_unexercised and self.allow_unexercised,
            require_tests=user.require_tests or self.require_tests,
            engines=min(user.engines, self.engines, key=get_args(Engines).index),
            no_derived_repairs=user.no_derived_repairs or self.no_derived_repairs,
            max_pull_requests=min(user.max_pull_requests, self.max_pull_requests),
            drafts=user.drafts and self.drafts,
            release_branches=user.release_branches + self.release_branches,
            grouping=self.grouping or user.grouping,
            labels=user.labels if self.labels is None else self.labels,
            request_review=user.request_review if self.request_review is None else self.request_review,
        )


class SandboxSettings(_Table, frozen=True):
    env: tuple[Text, ...] = ()
    mounts: tuple[Text, ...] = ()
    allow_hosts: tuple[Text, ...] = ()
    registry_hosts: tuple[Text, ...] = ()
    git_forges: tuple[Origin, ...] = ("https://github.com", "https://gitlab.com", "https://bitbucket.org")
    forward: tuple[Text | int, ...] = ()
    setup_command: str | None = None
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0)] = 900
    memory_mb: Annotated[int, msgspec.Meta(ge=256, le=1 << 30)] = 4096
    disk_mb: Annotated[int, msgspec.Meta(ge=1, le=1 << 30)] = 16384


class RuntimeSettings(_Table, frozen=True):
    channel: str = "conda-forge"  # a conda channel's name or URL. If empty, nothing is fetched


class Docs(_Table, frozen=True):
    """Documents outside the repository: a folder, or a page on the web."""

    name: Annotated[str, msgspec.Meta(pattern=r"^[\w.-]{1,60}$")]
    path: Text | None = None
    url: Annotated[str, msgspec.Meta(pattern="^https?://")] | None = None

    def __post_init__(self) -> None:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either `path` or `url`")

    @property
    def place(self) -> Path:
        """The folder, or the file that holds the page once it has been fetched."""
        if self.path:
            return home() / os.path.expanduser(self.path)  # noqa: PTH111 (never raises)
        import hashlib

        return home() / "docs" / f"{hashlib.sha256(str(self.url).encode()).hexdigest()[:24]}.md"


class GatherSettings(_Table, frozen=True):
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 120
    docs: tuple[Docs, ...] = ()


class SkillSettings(_Table, frozen=True):
    organisation: Text | None = None

    @property
    def organisation_folder(self) -> Path | None:
        return home() / os.path.expanduser(self.organisation) if self.organisation else None  # noqa: PTH111 (never raises)


class EvalSettings(_Table, frozen=True):
    cache_mb: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 2048


Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
PerMillion = Annotated[float, msgspec.Meta(ge=0, le=1e4)]


class Provider(_Table, frozen=True):
    url: Url
    key_variable: Variable | None = None


class ModelPrice(_Table, frozen=True):
    """US dollars for a million tokens."""

    input: PerMillion
    output: PerMillion
    cache_read: PerMillion | None = None
    cache_write: PerMillion | None = None


class ModelSettings(_Table, frozen=True):
    max_call_usd: Dollars = 5
    max_run_usd: Dollars = 10
    max_day_usd: Dollars = 25
    default_output_tokens: Annotated[int, msgspec.Meta(ge=16, le=10_000_000)] = 16384
    providers: dict[str, Provider] = {}
    prices: dict[str, ModelPrice] = {}  # by PROVIDER/NAME


class LearnSettings(_Table, frozen=True):
    builder: Text | None = None
    critic: Text | None = None
    max_day_usd: Dollars = 5
    max_day_verifications: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 200
    interval_seconds: Annotated[float, msgspec.Meta(gt=0, le=1e7)] = 300


class ForgeSettings(_Table, frozen=True):
    kind: Literal["github", "gitlab", "gitea", "forgejo"]
    url: Url
    api_url: Url | None = None
    token_variable: Variable | None = None


class FleetSettings(_Table, frozen=True):
    heartbeat_seconds: Annotated[float, msgspec.Meta(ge=1, le=3600)] = 20


class UserConfig(_Table, frozen=True):
    version: int = FORMAT_VERSION
    advisories: AdvisorySettings = AdvisorySettings()
    fix: FixSettings = FixSettings()
    eval: EvalSettings = EvalSettings()
    sandbox: SandboxSettings = SandboxSettings()
    runtimes: RuntimeSettings = RuntimeSettings()
    gather: GatherSettings = GatherSettings()
    skills: SkillSettings = SkillSettings()
    models: ModelSettings = ModelSettings()
    learn: LearnSettings = LearnSettings()
    fleet: FleetSettings = FleetSettings()
    forges: tuple[ForgeSettings, ...] = ()


IgnoreStatus = Literal["affected", "not_affected"]


class Ignore(_Table, frozen=True):
    id: Text
    reason: Text
    package: Text | None = None
    expires: date | None = None
    status: IgnoreStatus | None = None  # for OpenVEX and CycloneDX, which claim neither unless it is stated here


Word = Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f]+\Z")]


class ServiceSettings(_Table, frozen=True):
    """A service for the tests. What is left out stays as the repository's CI or Compose file has it."""

    version: Annotated[str, msgspec.Meta(pattern=r"^\d+(\.\d+){0,2}\Z")] | None = None
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] | None = None
    hosts: tuple[Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z][\w.-]{0,62}\Z")], ...] | None = None
    user: Word | None = None
    password: Word | None = None
    database: Word | None = None


ServiceName = Literal["postgresql", "mysql", "mariadb", "redis", "mongodb"]


class ProjectCommands(_Table, frozen=True):
    """How a project is tested. `false` turns off what its other files say."""

    test_command: Text | None = None
    build_command: str | None = None
    setup_command: str | None = None
    ci_job: Text | bool | None = None
    steps: tuple[Text, ...] | bool | None = None
    variables: dict[str, str | int | bool] | bool | None = None
    services: dict[ServiceName, ServiceSettings | bool] | bool | None = None
    runtime: dict[str, Text | int | float] = {}  # a version, by the runtime's name


class Scenario(_Table, frozen=True):
    """A command for `gather --deep` to trace."""

    name: Text
    command: Text
    seconds: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60


class RepoGatherSettings(_Table, frozen=True):
    exclude: tuple[Text, ...] = ()
    scenarios: tuple[Scenario, ...] = ()


class RepoConfig(ProjectCommands, frozen=True, kw_only=True):
    """A repository's own settings. Nothing here may widen the sandbox or name an outside folder or URL."""

    version: int = FORMAT_VERSION
    smoke_command: Text | None = None
    fleet: bool = True
    fix: RepoFixSettings = RepoFixSettings()
    project: dict[str, ProjectCommands] = {}  # by folder or lockfile
    exclude: tuple[Text, ...] = ()
    ignore: tuple[Ignore, ...] = ()
    gather: RepoGatherSettings = RepoGatherSettings()

    def commands_for(self, lockfile: str) -> list[ProjectCommands]:
        """The tables of commands that apply to a project, the most specific first."""
        named = {posixpath.normpath(key): commands for key, commands in self.project.items()}
        return [*(named[key] for key in (lockfile, posixpath.dirname(lockfile) or ".") if key in named), self]

    def unknown_projects(self, lockfiles: Iterable[str]) -> list[str]:
        """A warning for each `[project]` table that is for none of these."""
        known = {name for file in lockfiles for name in (file, posixpath.dirname(file) or ".")}
        unknown = (name for name in self.project if posixpath.normpath(name) not in known)
        return [f"{REPO_CONFIG}: {name} is not the folder or lockfile of a project." for name in unknown]

    def excluding(self, patterns: tuple[str, ...]) -> "RepoConfig":
        """A copy that also excludes these patterns. The last match decides, so the repository cannot undo them."""
        return msgspec.structs.replace(self, exclude=self.exclude + patterns)


def home() -> Path:
    chosen = os.environ.get("CODEGENIE_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_data_path("codegenie")


def load_user() -> UserConfig:
    path = home() / "config.toml"
    config = _load(path, str(path), UserConfig)
    if (listed := os.environ.get("CODEGENIE_GIT_FORGES")) is not None:
        try:
            forges = msgspec.convert(listed.replace(",", " ").split(), tuple[Origin, ...])
        except msgspec.ValidationError as error:
            raise BadInput("CODEGENIE_GIT_FORGES is not a list of forges; write each as https://HOST") from error
        config = msgspec.structs.replace(config, sandbox=msgspec.structs.replace(config.sandbox, git_forges=forges))
    if (channel := os.environ.get("CODEGENIE_CHANNEL")) is not None:
        config = msgspec.structs.replace(config, runtimes=RuntimeSettings(channel))
    if url := os.environ.get("CODEGENIE_ADVISORIES_URL"):
        return msgspec.structs.replace(config, advisories=msgspec.structs.replace(config.advisories, url=url))
    return config


def load_repo(root: Path) -> RepoConfig:
    path = root / REPO_CONFIG
    if not Path(os.path.realpath(path)).is_relative_to(root.resolve()):
        raise BadInput(f"{REPO_CONFIG} links to a place outside the repository; replace the link with a file")
    return _load(path, REPO_CONFIG, RepoConfig)


Config = TypeVar("Config", UserConfig, RepoConfig)


def _load(path: Path, name: str, kind: type[Config]) -> Config:
    if not os.path.lexists(path):
        return kind()
    from codegenie.text import textfile, tomltext

    table = tomltext.load(textfile.decode(name, textfile.read_bytes(path, name)))
    tomltext.check_version(table, name, FORMAT_VERSION)
    if kind is RepoConfig and (trusted := table.keys() & _TRUSTED):
        raise BadInput(f"{name}: a repository cannot set [{min(trusted)}]; move it to {home() / 'config.toml'}")
    own = table["fix"].keys() if kind is RepoConfig and isinstance(table.get("fix"), dict) else set()
    if trusted := own & set(FixSettings.__struct_fields__) - set(RepoFixSettings.__struct_fields__):
        raise BadInput(f"{name}: a repository cannot set fix.{min(trusted)}; move it to {home() / 'config.toml'}")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        if "enum value" in str(error) and "services" in str(error):
            raise BadInput(f"{name}: {error}; the services are {', '.join(get_args(ServiceName))}") from error
        raise BadInput(f"{name}: {error}; correct it (docs/configuration.md lists the keys)") from error
