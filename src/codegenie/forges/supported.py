"""The list of forges. A new one is a file beside this one, an entry here, and one in `hosts`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from codegenie.forges import gitea, github, gitlab
from codegenie.forges.contract import Forge
from codegenie.forges.hosts import Host
from codegenie.forges.rest import Dialect, Rest

_FORGES: dict[str, tuple[Callable[[Rest], Forge], Dialect]] = {
    "github": (github.GitHub, github.DIALECT),
    "gitlab": (gitlab.GitLab, gitlab.DIALECT),
    "gitea": (gitea.Gitea, gitea.DIALECT),
    "forgejo": (gitea.Gitea, gitea.DIALECT),
}


@contextmanager
def open_forge(host: Host, say: Callable[[str], None]) -> Iterator[Forge]:
    forge, dialect = _FORGES[host.settings.kind]
    with closing(Rest(host, dialect, say)) as rest:
        yield forge(rest)
