"""Which forge a git URL is on, and that forge's token. A token goes only to a host that the user's config names."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from codegenie.config import ForgeSettings, UserConfig
from codegenie.errors import BadInput
from codegenie.sandbox.grants import Grants
from codegenie.secrets.redact import remember_secret
from codegenie.tasks.options import Options

_GITHUB = ForgeSettings("github", "https://github.com", "https://api.github.com")
_GITLAB = "https://gitlab.com"
_VARIABLES = {
    "github": "GH_ENTERPRISE_TOKEN",
    "gitlab": "GITLAB_TOKEN",
    "gitea": "GITEA_TOKEN",
    "forgejo": "FORGEJO_TOKEN",
}
_API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1", "forgejo": "/api/v1"}
_OVER_SSH = re.compile(r"ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)|(?:[^@/:]+@)?([^@/:]+):(?!//)/?(.+)")


class Host(NamedTuple):
    settings: ForgeSettings

    @property
    def url(self) -> str:
        return self.settings.url.rstrip("/")

    @property
    def variable(self) -> str:
        """The name of the variable that holds the token. GitHub's usual ones are for github.com alone."""
        is_github_com = self.settings.kind == "github" and self.url == _GITHUB.url
        usual = ("GITHUB_TOKEN", "GH_TOKEN") if is_github_com else (_VARIABLES[self.settings.kind],)
        return self.settings.token_variable or next(filter(os.environ.get, usual), usual[0])

    @property
    def token(self) -> str:
        remember_secret(token := os.environ.get(self.variable, "").strip())
        return token

    def require_token(self) -> None:
        """Raises BadInput unless there is a token that can open a pull request."""
        if self.token and not self.has_job_token:
            return
        if self.settings.kind == "gitlab" and (self.has_job_token or os.environ.get("CI_JOB_TOKEN")):
            raise BadInput(
                f"GitLab's CI_JOB_TOKEN can neither open merge requests nor list projects; put a token with the scope "
                f"`api` and the role Developer in {self.variable} (docs/forges.md)"
            )
        raise BadInput(f"a pull request on {self.url} needs a token; put one in {self.variable}")

    @property
    def has_job_token(self) -> bool:
        is_the_jobs = self.token.startswith("glcbt-") or self.token == (os.environ.get("CI_JOB_TOKEN") or None)
        return self.settings.kind == "gitlab" and is_the_jobs

    @property
    def nests_groups(self) -> bool:
        return self.settings.kind == "gitlab"

    @property
    def api(self) -> str:
        if self.settings.api_url or self.url == _GITHUB.url:
            return str(self.settings.api_url or _GITHUB.api_url).rstrip("/")
        return self.url + _API_PATHS[self.settings.kind]


def _hosts(forges: Sequence[ForgeSettings]) -> list[Host]:
    """The user's forges, and then the public ones. gitlab.com does not get a token that is meant for another GitLab."""
    own = [Host(settings) for settings in forges]
    named = (os.environ.get(name, "") for name in ("CI_SERVER_URL", "GITLAB_HOST"))  # by GitLab CI; for glab
    is_elsewhere = any(name.rstrip("/").removeprefix("https://") not in ("", "gitlab.com") for name in named)
    is_taken = is_elsewhere or any(host.variable == _VARIABLES["gitlab"] for host in own)
    return [*own, Host(_GITHUB), Host(ForgeSettings("gitlab", _GITLAB, None, "GITLAB_COM_TOKEN" if is_taken else None))]


def locate(url: str, forges: Sequence[ForgeSettings]) -> tuple[Host, str] | None:
    """The forge, and the `owner/name` or the organisation that the URL names on it. GitLab's may be longer."""
    url = url.rstrip("/").removesuffix(".git")
    ssh = _OVER_SSH.fullmatch(url)
    for host in _hosts(forges):
        if url.lower().startswith(f"{host.url.lower()}/"):
            name = url[len(host.url) + 1 :]
        elif ssh and (ssh[1] or ssh[3]).lower() == urlsplit(host.url).hostname:
            name = ssh[2] or ssh[4]
        else:
            continue
        parts = (name := name.removeprefix("groups/") if host.nests_groups else name).split("/")
        is_plain = all(re.fullmatch(r"[\w.-]+", part, re.ASCII) and part not in (".", "..", "-") for part in parts)
        if is_plain and (len(parts) <= 2 or host.nests_groups):
            return host, name
    return None


def mask_tokens(user: UserConfig) -> dict[str, str]:
    """Has the redactor mask every forge's token, and returns the forge's URL for each token."""
    return {token: host.url for host in _hosts(user.forges) if (token := host.token)}


def keep_tokens_out(user: UserConfig, options: Options) -> None:
    """Raises BadInput if a variable or a command would carry a forge's token into the sandbox."""
    given = {f"--env {name}": value for name, value in Grants.parse(options.applied_to(user.sandbox)).env.items()}
    commands = {"setup": options.setup_command, "build": options.build_command, "test": options.test_command}
    given |= {f"--{kind}-command": command or "" for kind, command in commands.items()}
    for token, url in mask_tokens(user).items():
        if names := [name for name, value in given.items() if token in value]:
            raise BadInput(f"{names[0]} would give the sandbox the token for {url}; use another token there")
