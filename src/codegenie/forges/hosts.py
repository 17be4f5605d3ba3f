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
_VARIABLES = {"github": "GH_ENTERPRISE_TOKEN", "gitea": "GITEA_TOKEN", "forgejo": "FORGEJO_TOKEN"}
_API_PATHS = {"github": "/api/v3", "gitea": "/api/v1", "forgejo": "/api/v1"}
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

    @property
    def api(self) -> str:
        if self.settings.api_url or self.url == _GITHUB.url:
            return str(self.settings.api_url or _GITHUB.api_url).rstrip("/")
        return self.url + _API_PATHS[self.settings.kind]


def locate(url: str, forges: Sequence[ForgeSettings]) -> tuple[Host, str] | None:
    """The forge, and the `owner/name` or the organisation that the URL names on it."""
    url = url.rstrip("/").removesuffix(".git")
    ssh = _OVER_SSH.fullmatch(url)
    for host in map(Host, (*forges, _GITHUB)):
        if url.lower().startswith(f"{host.url.lower()}/"):
            name = url[len(host.url) + 1 :]
        elif ssh and (ssh[1] or ssh[3]).lower() == urlsplit(host.url).hostname:
            name = ssh[2] or ssh[4]
        else:
            continue
        if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name, re.ASCII) and not {".", ".."} & {*name.split("/")}:
            return host, name
    return None


def mask_tokens(user: UserConfig) -> dict[str, str]:
    """Has the redactor mask every forge's token, and returns the forge's URL for each token."""
    return {token: host.url for host in map(Host, (*user.forges, _GITHUB)) if (token := host.token)}


def keep_tokens_out(user: UserConfig, options: Options) -> None:
    """Raises BadInput if a variable or a command would carry a forge's token into the sandbox."""
    given = {f"--env {name}": value for name, value in Grants.parse(options.applied_to(user.sandbox)).env.items()}
    commands = {"setup": options.setup_command, "build": options.build_command, "test": options.test_command}
    given |= {f"--{kind}-command": command or "" for kind, command in commands.items()}
    for token, url in mask_tokens(user).items():
        if names := [name for name, value in given.items() if token in value]:
            raise BadInput(f"{names[0]} would give the sandbox the token for {url}; use another token there")
