"""yarn 1 downloads from the URLs in its lockfile. This sends those of the public registry to the user's own."""

import re
from collections import Counter

from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.settings import registry_address
from codegenie.sandbox.job import Job

_TARBALL = re.compile(r'(https?://[^\s"]+?/)((?:@[^/\s"]+(?:/|%2[fF]))?[^/\s"]+)(/-/[^\s"]+)')


class Mirror:
    def __init__(self, client: NodeClient, registry: NpmRegistry, lock: str) -> None:
        self._registry = registry
        self._bases = Counter(match[1] for match in _TARBALL.finditer(lock))
        foreign = {base for base in self._bases if registry_address(base) not in client.settings.registries()}
        self._public = _default_registries(client) & foreign if foreign else set()

    def served(self, text: str) -> str:
        """The text with the public registry's URLs moved to the user's registry."""
        return _TARBALL.sub(self._served, text) if self._public else text

    def restored(self, text: str, draft: str) -> str:
        """Undoes `served` in what yarn wrote."""
        known = {self._served(match): match[0] for match in _TARBALL.finditer(draft)}
        return _TARBALL.sub(lambda match: known.get(match[0]) or self._own_form(match), text)

    def in_own_form(self, url: str) -> str:
        return _TARBALL.sub(self._own_form, url)

    def _served(self, match: re.Match[str]) -> str:
        return self._registry.url_for(match[2]) + match[2] + match[3] if match[1] in self._public else match[0]

    def _own_form(self, match: re.Match[str]) -> str:
        """Moves a URL from a registry that the lockfile does not use to the public one that it does."""
        usual = max(self._public, key=self._bases.__getitem__, default=None)
        private = self._registry.url_for(match[2]) != self._registry.url_for("")
        if usual is None or private or self._bases[match[1]] > self._bases[usual]:
            return match[0]
        return usual + match[2] + match[3]


def _default_registries(client: NodeClient) -> set[str]:
    """The public registries of yarn and npm, as each names its own when it has no settings."""
    command = ["sh", "-c", "yarn config get registry; npm config get registry"]
    with client.box.view() as view:
        run = client.box.run(
            Job(command, view, env=client.env, path=[client.tools / "bin"], readable=client.readable())
        )
    hosts = re.findall(r"(?m)^https://([^\s/]+)/?$", run.output)
    return {f"{scheme}://{host}/" for host in hosts for scheme in ("http", "https")}
