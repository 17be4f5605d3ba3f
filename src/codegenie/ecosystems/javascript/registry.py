"""Fetches packages' metadata from the user's registries."""

import base64
import hashlib
import posixpath
import ssl
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.manifests import requirements, table
from codegenie.ecosystems.javascript.settings import NpmSettings, parse_npmrc
from codegenie.ecosystems.model import Pin, Refused, Release
from codegenie.ecosystems.project import WorkArea
from codegenie.ecosystems.web import Remembered, Web, parse_time
from codegenie.errors import Unavailable
from codegenie.sandbox.network import Address
from codegenie.text import nested
from codegenie.text.jsontext import Object

_COPIED_TO_LOCK = (
    "cpu", "deprecated", "license", "os", "libc", "dependencies", "optionalDependencies", "peerDependencies",
    "peerDependenciesMeta", "acceptDependencies", "bin", "engines", "funding",
)  # fmt: skip
_KEPT = {
    *_COPIED_TO_LOCK,
    "dist", "scripts", "dependenciesMeta", "bundleDependencies", "bundledDependencies", "_hasShrinkwrap",
    "hasInstallScript",
}  # fmt: skip


class _Packument(msgspec.Struct):
    versions: dict[str, msgspec.Raw] = {}
    time: dict[str, Any] | None = None


class NpmRegistry:
    def __init__(self, settings: NpmSettings, project: Mapping[str, str], extra_hosts: Collection[Address]) -> None:
        self._settings = settings
        self._config = {**settings.values, **project, **settings.forced}
        self._allowed = {*settings.registries(), *extra_hosts}
        self._web = Web(self._allowed, settings.proxy, self._trust, self._login, "your npm settings")
        self._packument = Remembered(self._fetch)
        self._manifest, self.newer = cache(self._read_manifest), cache(self._list_newer)

    def close(self) -> None:
        self._web.close()

    def url_for(self, name: str) -> str:
        scoped = self._config.get(f"{name.partition('/')[0]}:registry")
        return (scoped or self._config["registry"]).rstrip("/") + "/"

    def allows(self, url: str) -> bool:
        """Whether the URL is on one of the user's registries, or on a host that they have named."""
        try:
            return Address.of_url(url) in self._allowed
        except ValueError:
            return False

    def archive_url(self, pin: Pin) -> str:
        """Where the user's registry has a release, by npm's convention."""
        base = self.url_for(pin.name)
        if not self.allows(base):
            base = {**self._settings.values, **self._settings.forced}["registry"].rstrip("/") + "/"
        return f"{base}{pin.name}/-/{pin.name.rpartition('/')[2]}-{pin.version}.tgz"

    def summary(self, name: str) -> bytes:
        """The list of a package's releases in the short form for installs, if the registry has that."""
        return self._download(name, self._listing_url(name), "application/vnd.npm.install-v1+json, application/json")

    def _listing_url(self, name: str) -> str:
        return self.url_for(name) + quote(name, safe="@").replace("%2F", "%2f")

    def _list_newer(self, pin: Pin) -> list[Release]:
        later = [v for v in self._packument(pin.name).versions if semver.key(v) > semver.key(pin.version)]
        return [self._release(Pin(pin.name, v)) for v in sorted(later, key=semver.key) if semver.is_stable(v)]

    def matching(self, name: str, spec: str) -> list[Release]:
        versions = [version for version in self._packument(name).versions if semver.satisfies(version, spec)]
        return [self._release(Pin(name, version)) for version in sorted(versions, key=semver.key)]

    def prefetch(self, pins: Iterable[Pin]) -> None:
        self._packument.prefetch(sorted({pin.name for pin in pins}))

    def known(self, pin: Pin) -> Object:
        """The release's manifest if it has been fetched, or else an empty one."""
        packument = self._packument.known(pin.name)
        return self._manifest(pin) if packument and pin.version in packument.versions else {}

    def archive(self, pin: Pin) -> bytes:
        entry = self.lock_entry(pin)
        data = self._download(pin.name, entry.get("resolved", ""))
        algorithm, _, digest = entry.get("integrity", "").partition(" ")[0].partition("-")
        is_known = algorithm in ("sha1", "sha256", "sha512")
        if not is_known or base64.b64encode(hashlib.new(algorithm, data).digest()).decode() != digest:
            raise Unavailable(f"the registry's archive of {pin} does not match its digest; check the registry")
        return data

    def lock_entry(self, pin: Pin) -> Object:
        """A first draft of the lockfile's entry, which npm then checks and rewrites."""
        manifest = self._manifest(pin)
        dist, scripts = table(manifest, "dist"), table(manifest, "scripts")
        entry: Object = {"version": pin.version, "resolved": dist.get("tarball"), "integrity": dist.get("integrity")}
        if not entry["integrity"] and (digest := dist.get("shasum")):
            entry["integrity"] = f"sha1-{base64.b64encode(bytes.fromhex(digest)).decode()}"
        entry |= {key: manifest.get(key) for key in _COPIED_TO_LOCK}
        if isinstance(entry["bin"], str):
            entry["bin"] = {pin.name.rpartition("/")[2]: entry["bin"]}
        entry["bin"] = {name: path.removeprefix("./") for name, path in table(entry, "bin").items()}
        optional = table(manifest, "optionalDependencies")
        entry["dependencies"] = {k: v for k, v in table(manifest, "dependencies").items() if k not in optional}
        entry["bundleDependencies"] = _bundled(manifest)
        entry["hasShrinkwrap"] = manifest.get("_hasShrinkwrap")
        entry["hasInstallScript"] = bool(
            manifest.get("hasInstallScript") or scripts.keys() & {"preinstall", "install", "postinstall"}
        )
        return {key: value for key, value in entry.items() if value}

    def _read_manifest(self, pin: Pin) -> Object:
        manifest = msgspec.json.decode(self._packument(pin.name).versions[pin.version])
        return {key: value for key, value in nested.table(manifest).items() if key in _KEPT}

    def _release(self, pin: Pin) -> Release:
        manifest = self._manifest(pin)
        needs = [(slot, kind, specs.range_of(spec)) for slot, kind, spec in requirements(manifest, False)]
        requires = {slot: spec for slot, _, spec in needs}
        return Release(
            version=pin.version,
            published=parse_time((self._packument(pin.name).time or {}).get(pin.version)),
            deprecated=bool(manifest.get("deprecated")),
            engines=table(manifest, "engines").get("node"),
            requires=requires,
            peers={slot: spec for slot, kind, spec in needs if kind == "peer"},
            bundles=frozenset(requires if manifest.get("_hasShrinkwrap") else _bundled(manifest)),
        )

    def _fetch(self, name: str) -> _Packument:
        data = self._download(name, self._listing_url(name))
        try:
            return msgspec.json.decode(data, type=_Packument)
        except msgspec.DecodeError as error:
            raise Refused(f"the registry's answer for {name} cannot be read ({error})") from error

    def _download(self, name: str, url: str, accept: str = "application/json") -> bytes:
        answer, body = self._web.get(name, url, accept)
        if not answer.ok:
            raise Refused(f"the registry answered {answer.status} for {name}")
        return body

    def _trust(self) -> ssl.SSLContext | bool:
        if {**self._settings.values, **self._settings.forced}.get("strict-ssl") == "false":
            return False
        context = httpx.create_ssl_context(trust_env=False)
        if self._settings.authorities:
            context.load_verify_locations(cadata=self._settings.authorities)
        return context

    def _login(self, url: str) -> dict[str, str]:
        """The headers for a URL. As in npm, they hold the credentials whose key is the longest prefix of it."""
        prefix = url.partition(":")[2]
        while len(prefix := prefix.rpartition("/")[0]) > 1:
            token, basic, user, password = (
                self._config.get(f"{prefix}/:{key}") or self._config.get(f"{prefix}:{key}")
                for key in ("_authToken", "_auth", "username", "_password")
            )
            if user and password and not basic:
                basic = base64.b64encode(user.encode() + b":" + base64.b64decode(password + "==")).decode()
            if token or basic:
                return {"Authorization": f"Bearer {token}" if token else f"Basic {basic}"}
        return {}


def open_registry(
    area: WorkArea, settings: NpmSettings, folder: str, more: Mapping[str, str] = {}
) -> tuple[NpmRegistry, dict[str, str]]:
    """A project's registry, and its own .npmrc. `more` are its other settings, under the keys of an .npmrc."""
    path = posixpath.join(folder, ".npmrc")
    npmrc = parse_npmrc(path, area.files.read(path) or b"", area.grants.env)
    registry = NpmRegistry(settings, {**npmrc, **more}, area.grants.download_hosts)
    area.closing.callback(registry.close)
    return registry, npmrc


def _bundled(manifest: Object) -> list[str]:
    names = manifest.get("bundleDependencies") or manifest.get("bundledDependencies")
    if names is True:
        return list(table(manifest, "dependencies"))
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []
