"""Runs yarn itself."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.downloads import mirrored
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.settings import registry_address
from codegenie.ecosystems.javascript.yarn.reader import ParsedYarn
from codegenie.ecosystems.project import WorkArea
from codegenie.sandbox.job import Job, Run, View
from codegenie.secrets.redact import remember_secret
from codegenie.text import nested, textfile, yamltext
from codegenie.text.jsontext import Object

_OUTAGE = re.compile(
    r"\bE(CONN\w+|\w*TIME\w*OUT|AI_AGAIN|NOTFOUND|NETUNREACH|NOSPC)\b|(failed|Code:) \W?(5\d\d|429)\b|certificate"
)

# Berry does not read the usual variables.
_WITH_PROXY = (
    '[ -z "$https_proxy" ] || export YARN_HTTP_PROXY="$https_proxy" YARN_HTTPS_PROXY="$https_proxy"; exec yarn "$@"'
)
_TARBALL = re.compile(r'(https?://[^\s"]+?/)((?:@[^/\s"]+(?:/|%2[fF]))?[^/\s"]+)(/(?:-|download)/[^\s"]+)')


class _YarnClient(NodeClient):
    name, outage = "yarn", _OUTAGE

    def __init__(self, area: WorkArea, runs_code: bool) -> None:
        super().__init__(area.box, area.grants, runs_code, area.runtime, area.channel, area.installs)
        self._area = area
        # A repository's own copy of yarn is its code, so the same release is fetched in its place.
        self.env["YARN_IGNORE_PATH"] = "1"
        own = _users_settings()
        credentials = {key: value for key, value in own.items() if key.startswith("//")}
        values = {key: value for key, value in own.items() if key not in credentials}
        self.settings = replace(
            self.settings, values={**self.settings.values, **values}, forced={**self.settings.forced, **credentials}
        )


class ClassicClient(_YarnClient):
    def __init__(self, area: WorkArea, runs_code: bool) -> None:
        super().__init__(area, runs_code)
        self.env |= {"SKIP_YARN_COREPACK_CHECK": "1", "YARN_DISABLE_SELF_UPDATE_CHECK": "true"}
        # The Node at hand may not be the very release that `engines` names. Changed packages are checked by `fix`.
        self.env["YARN_IGNORE_ENGINES"] = "true"

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        cache = self._area.cache("yarn", self.runs_code)
        env = self.write_npmrc(view)
        registry = {**self.settings.values, **self.forced}["registry"]
        (view.home / ".yarnrc").write_text(f"registry {json.dumps(registry)}\n")
        # Two runs at once corrupt the cache.
        flags = ["--ignore-scripts", "--non-interactive", "--no-progress", "--production=false", "--cache-folder"]
        flags += [str(cache), "--mutex", f"file:{cache}/mutex"]
        return self.online(view, folder, ["yarn", *args, *self.flags, *flags], cache, env, background)


class BerryClient(_YarnClient):
    def __init__(self, area: WorkArea, runs_code: bool, root: Path, hard_links: bool) -> None:
        """`hard_links` is for a project that links its packages' files to those in yarn's global folder."""
        super().__init__(area, runs_code)
        self.env |= {"YARN_ENABLE_TELEMETRY": "0", "YARN_ENABLE_COLORS": "0", "YARN_PNP_ENABLE_INLINING": "0"}
        # Tests get the packages from the project's own cache, and not from the one that projects share.
        self.env |= {"YARN_ENABLE_GLOBAL_CACHE": "0", "YARN_ENABLE_IMMUTABLE_CACHE": "0"}
        self.env["YARN_CACHE_FOLDER"] = str(root / ".yarn/cache")
        if hard_links:  # hard links cannot cross mounts, and would let a test write to what projects share
            self.env["YARN_GLOBAL_FOLDER"] = str(root / ".yarn/global")

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        cache = self._area.cache("berry", self.runs_code)
        (view.home / ".yarnrc.yml").write_text(json.dumps(self._yarnrc()))
        env = {"YARN_GLOBAL_FOLDER": str(cache), "YARN_ENABLE_MIRROR": "1"}
        if "--immutable" in args:
            env |= self.env
        else:
            env |= {"YARN_ENABLE_GLOBAL_CACHE": "1", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
        return self.online(view, folder, ["sh", "-c", _WITH_PROXY, "yarn", *args], cache, env, background)

    def _yarnrc(self) -> Object:
        """The user's npm settings, as a .yarnrc.yml has them."""
        both = {**self.settings.values, **self.forced}
        urls = {key: url.rstrip("/") for key, url in both.items() if key.endswith("registry")}
        logins: Object = {}
        for key, value in both.items():
            prefix, _, kind = key.rpartition(":")
            if key.startswith("//") and (name := {"_authToken": "npmAuthToken", "_auth": "npmAuthIdent"}.get(kind)):
                matches = [url for url in urls.values() if f"{url}/".partition(":")[2].startswith(prefix)]
                logins |= {url: {name: value, "npmAlwaysAuth": True} for url in matches or [prefix.rstrip("/")]}
        return {
            "npmRegistryServer": urls["registry"],
            "npmScopes": {key[1:-9]: {"npmRegistryServer": url} for key, url in urls.items() if key[0] == "@"},
            "npmRegistries": logins,
            "unsafeHttpWhitelist": [urlsplit(url).hostname for url in urls.values() if url.startswith("http:")],
        }


class Mirror:
    """yarn 1 downloads from the URLs in its lockfile. This sends those of other mirrors to the user's registry."""

    def __init__(
        self, client: NodeClient, registry: NpmRegistry, source: ParsedYarn, archives: Mapping[str, str]
    ) -> None:
        """`archives` are our copies of what would be downloaded from a forge."""
        self._registry, self._archives = registry, archives
        self._urls = mirrored(source.downloads(), registry)
        matches = list(_TARBALL.finditer(source.lock.file.readable))
        self._bases = Counter(match[1] for match in matches)
        foreign = {base for base in self._bases if registry_address(base) not in client.settings.registries()}
        # New entries look like their neighbours. Only a default registry is trusted for a package with no hash.
        unhashed = {match[1] for match in matches if match[0].partition("#")[0] not in self._urls}
        self._public = (foreign - unhashed) | (_default_registries(client) & foreign if foreign & unhashed else set())

    def served(self, text: str) -> str:
        """The text with those URLs moved to the user's registry."""
        for address, file in self._archives.items():
            text = re.sub(rf'(resolved"? "){re.escape(address)}', f"\\g<1>{file}", text)
        return _TARBALL.sub(self._served, text) if self._public or self._urls else text

    def restored(self, text: str, draft: str) -> str:
        """Undoes `served` in what yarn wrote."""
        known = {self._served(match): match[0] for match in _TARBALL.finditer(draft)}
        text = _TARBALL.sub(lambda match: known.get(match[0]) or self._own_form(match), text)
        for address, file in self._archives.items():
            text = re.sub(rf"{re.escape(file)}(#\w+)?", address, text)
        return text

    def in_own_form(self, url: str) -> str:
        return _TARBALL.sub(self._own_form, url)

    def _served(self, match: re.Match[str]) -> str:
        url, mark, digest = match[0].partition("#")
        if url in self._urls:
            return self._urls[url] + mark + digest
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


def as_npmrc(yarnrc: Object, variables: Mapping[str, str]) -> dict[str, str]:
    """The registries and tokens of a .yarnrc.yml, under the keys of an .npmrc."""

    def expand(text: str) -> str:
        return re.sub(r"\$\{(\w+)(?::?-([^}]*))?\}", lambda m: variables.get(m[1]) or m[2] or "", text)

    scopes, servers = nested.table(yarnrc, "npmScopes"), nested.table(yarnrc, "npmRegistries")
    sections = [("registry", table(yarnrc))] + [(f"@{s}:registry", table(scopes, s)) for s in scopes]
    sections += [("", table(servers, url) | {"npmRegistryServer": url}) for url in servers]
    found: dict[str, str] = {}
    for key, section in sections:
        if url := expand(section.get("npmRegistryServer", "")):
            if key:
                found[key] = url
            if token := expand(section.get("npmAuthToken", "")):
                remember_secret(token)
                found[f"//{url.partition('//')[2].rstrip('/')}/:_authToken"] = token
    return found


def classic_registries(text: str) -> dict[str, str]:
    """The registries that a .yarnrc names."""
    return dict(re.findall(r'(?m)^"?((?:@[^\s":]+:)?registry)"?[ \t]+"?(https?://[^\s"]+)', text))


def _users_settings() -> dict[str, str]:
    found: dict[str, str] = {}
    for name in (".yarnrc", ".yarnrc.yml"):
        if (path := Path.home() / name).is_file():
            file = textfile.decode(str(path), textfile.read_bytes(path, str(path)))
            found |= as_npmrc(yamltext.load(file), os.environ) if path.suffix else classic_registries(file.text)
    server = os.environ.get("YARN_NPM_REGISTRY_SERVER") or os.environ.get("YARN_REGISTRY") or ""
    token = os.environ.get("YARN_NPM_AUTH_TOKEN", "")
    return found | as_npmrc({"npmRegistryServer": server, "npmAuthToken": token}, {})
