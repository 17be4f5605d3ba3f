"""The user's own settings.xml: where artifacts come from, and the logins for those places."""

import os
import re
import shutil
from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from codegenie.ecosystems.maven import markup, pom
from codegenie.ecosystems.maven.activation import USUAL_JDK, Invocation, option_values, split_arguments
from codegenie.ecosystems.maven.markup import Element
from codegenie.errors import BadInput
from codegenie.sandbox.network import Address, without_login
from codegenie.secrets.redact import SECRET_NAME, remember_secret
from codegenie.text import textfile

_SUPER_POM = "org/apache/maven/model/pom-4.0.0.xml"
_UNKNOWN_CENTRAL = "https://central.invalid"  # which a mirror may still stand for
WHERE = "Maven's settings.xml"
WITHHELD = "withheld"
_LEAVES_ITS_PATH = re.compile(r"/\.\.?(/|$)|[?#;%\\]|[^ -~]")
_VERSION = re.compile(r"\d+(\.\d+)+[\w.-]{0,20}|\d{1,2}", re.ASCII)
_WORD = re.compile(r"[a-z-]{1,12}")
_CHOOSES_TESTS = re.compile(
    r"skip(Tests?|[IU]Ts|Exec)|maven\.test\..*|(it\.)?test|groups|excludedGroups"
    r"|(surefire|failsafe)\.(skip|includes|excludes|(in|ex)cludeJUnit).*"
)
_MAY_BE_SECRET = re.compile(r"pass|pw|psw|cred|salt|(?<![a-z])(pin|otp|pat)(?![a-z])|login|user|key", re.I)


class Remote(NamedTuple):
    url: str  # without a login or a last slash
    headers: tuple[tuple[str, str], ...] = ()

    @property
    def address(self) -> Address | None:
        return address_of(self.url)


class _Mirror(NamedTuple):
    id: str
    url: str
    patterns: list[str]
    is_blocked: bool

    def stands_for(self, id: str, url: str) -> bool:
        address = address_of(url)
        external = ["external:*"] if address and not address.is_loopback else []
        plain = ["external:http:*"] if external and url.startswith("http:") else []
        return f"!{id}" not in self.patterns and not {id, "*", *external, *plain}.isdisjoint(self.patterns)


def address_of(url: str) -> Address | None:
    try:
        return Address.of_url(url) if url.startswith(("http://", "https://")) else None
    except ValueError:
        return None


def maven_home() -> Path | None:
    """The installation of the `mvn` on PATH, or else the one that a variable names."""
    program = shutil.which("mvn")
    # Homebrew's is a script that starts the one in `libexec`.
    homes = [Path(program).resolve().parent.parent / part for part in ("", "libexec")] if program else []
    homes += [Path(os.environ[name]) for name in ("MAVEN_HOME", "M2_HOME") if os.environ.get(name)]
    return next((home for home in homes if (home / "bin/mvn").is_file() and (home / "boot").is_dir()), None)


@dataclass(frozen=True)
class MavenSettings:
    local: Path  # the user's local repository
    invocation: Invocation
    repositories: tuple[tuple[str, str], ...]  # of the active profiles
    properties: Mapping[str, str]  # likewise
    mirrors: tuple[_Mirror, ...]
    logins: Mapping[str, tuple[tuple[str, str], ...]] = field(repr=False)  # the headers for each server's id
    proxy: str | None = field(repr=False)
    central: str | None  # its URL, which only an installed Maven can tell

    @classmethod
    def load(cls, jdk: str = USUAL_JDK) -> "MavenSettings":
        """The user's file outranks that of the installation. Raises BadInput."""
        words = split_arguments(os.environ.get("MAVEN_ARGS", ""))
        options = Invocation().given(split_arguments(os.environ.get("MAVEN_OPTS", ""))).given(words).defined
        folder, home = Path(options.get("user.home") or Path.home()) / ".m2", maven_home()
        roots = []
        for flags, usual in (
            (("-s", "--settings"), folder / "settings.xml"),
            (("-gs", "--global-settings"), home and home / "conf/settings.xml"),
        ):
            named = [Path(each).expanduser() for each in option_values(words, *flags)]
            roots += [_read(path) for path in named[:1] or ([usual] if usual and usual.exists() else [])]

        def each(tag: str) -> list[Element]:
            return [element for root in roots for element in root.within(tag)]

        invocation = Invocation(jdk, chosen=frozenset(id.text for id in each("activeProfiles"))).given(words)
        profiles = [pom.profile(element, "", ()) for element in each("profiles")]
        active = [one for one in profiles if invocation.active([one], os.path.exists)]
        local = options.get("maven.repo.local") or next(filter(None, (r.value("localRepository") for r in roots)), "")
        return cls(
            Path(local).expanduser() if local else folder / "repository",
            replace(invocation, defined=_shareable(invocation.defined)),
            tuple(repository for one in reversed(active) for repository in one.repositories),
            _shareable({name: value for one in active for name, value in one.properties.items()}),
            tuple(
                _Mirror(
                    mirror.value("id"),
                    mirror.value("url"),
                    [pattern.strip() for pattern in mirror.value("mirrorOf").split(",")],
                    mirror.value("blocked") == "true",
                )
                for mirror in each("mirrors")
            ),
            {server.value("id"): _headers(server) for server in reversed(each("servers"))},
            next((_proxy(proxy) for proxy in each("proxies") if proxy.value("active") != "false"), None),
            _central(home) if home else None,
        )

    def remotes(
        self, declared: Iterable[tuple[str, str]] = (), granted: Collection[Address] = ()
    ) -> tuple[list[Remote], list[Address]]:
        """The places to ask, in order, and the hosts of those `declared` by a project that may not be asked.

        A project chooses its repositories' ids and paths, so a login serves only below a URL that the user wrote.
        """
        own = dict(self.repositories)
        own.setdefault("central", self.central or _UNKNOWN_CENTRAL)
        found = [self._remote(*(self._mirror(id, url) or (id, url))) for id, url in own.items()]
        found = [remote for remote in found if remote.url != _UNKNOWN_CENTRAL]
        allowed = {remote.address for remote in found} | set(granted)
        more, refused = [], []
        for id, url in declared:
            if mirror := self._mirror(id, url):
                more.append(self._remote(*mirror))
            elif (address := address_of(url)) and address in allowed:
                if not _LEAVES_ITS_PATH.search(unquote(without_login(url))):
                    more.append(self._remote(None, without_login(url)))
            elif address:
                refused.append(address)
        by_url = {remote.url: remote for remote in reversed([*found, *more]) if remote.url}
        ordered = dict.fromkeys(remote.url for remote in (*found, *more) if remote.url)
        return [by_url[url] for url in ordered], list(dict.fromkeys(refused))

    def _mirror(self, id: str, url: str) -> tuple[str, str] | None:
        """A mirror that names the id outranks one with a pattern. A blocked one has no URL."""
        exact = (mirror for mirror in self.mirrors if mirror.patterns == [id])
        mirror = next(exact, None) or next((each for each in self.mirrors if each.stands_for(id, url)), None)
        return (mirror.id, "" if mirror.is_blocked else mirror.url) if mirror else None

    def _remote(self, id: str | None, url: str) -> Remote:
        headers = self.logins.get(id, ()) if id is not None else ()
        if url and not url.startswith("file:") and not address_of(url):
            raise BadInput(f"the repository {without_login(url)!r} is not an HTTP or file URL; correct it in {WHERE}")
        if (parts := urlsplit(url)).password and not headers:
            headers = (_basic(unquote(parts.username or ""), unquote(parts.password)),)
        return Remote(without_login(url).rstrip("/"), headers)


def _central(home: Path) -> str | None:
    """The default repository is in the POM from which all others inherit."""
    import zipfile

    for path in sorted(home.glob("lib/maven-model-builder*.jar")):
        try:
            with zipfile.ZipFile(path) as jar:
                root = markup.parse(textfile.decode(_SUPER_POM, jar.read(_SUPER_POM)))
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise BadInput(f"{path} cannot be read ({error}); install Maven again") from error
        return next((each.value("url") for each in root.within("repositories")), None)
    return None


def _shareable(properties: Mapping[str, str]) -> dict[str, str]:
    """A project's POM can ask for any property, so only versions and switches keep their values.

    Those that narrow the tests are left out, since they would narrow the proof.
    """

    def is_plain(name: str, value: str) -> bool:
        if SECRET_NAME.search(name) or _MAY_BE_SECRET.search(name):
            return name.lower().endswith("version") and bool(_VERSION.fullmatch(value))
        return bool(_VERSION.fullmatch(value) or _WORD.fullmatch(value))

    return {
        name: value if value in ("", "true", "false") or is_plain(name, value) else WITHHELD
        for name, value in properties.items()
        if not _CHOOSES_TESTS.fullmatch(name)
    }


def _read(path: Path) -> Element:
    def expanded(found: re.Match[str]) -> str:
        return os.environ.get(found[1], found[0]) if found[1] else str(Path.home())

    root = markup.parse(textfile.decode(str(path), textfile.read_bytes(path, str(path))))
    queue = [root]
    for element in queue:
        element.text = re.sub(r"\$\{(?:env\.(\w+)|user\.home)\}", expanded, element.text)
        queue += element.children
    return root


def _basic(user: str, password: str) -> tuple[str, str]:
    login = b64encode(f"{user}:{password}".encode(errors="replace")).decode()
    remember_secret(password)
    remember_secret(login)
    return "Authorization", f"Basic {login}"


def _headers(server: Element) -> tuple[tuple[str, str], ...]:
    """A password in braces is encrypted with Maven's master password, and is of no use here."""
    headers = [(each.value("name"), each.value("value")) for each in server.within("configuration", "httpHeaders")]
    for _, value in headers:
        remember_secret(value)
    if (password := server.value("password")) and not re.search(r"\{[\w+/=]{20,}\}", password):
        headers.append(_basic(server.value("username"), password))
    return tuple(headers)


def _proxy(proxy: Element) -> str:
    if password := proxy.value("password"):
        remember_secret(password)
    login = f"{quote(proxy.value('username'), safe='')}:{quote(password, safe='')}@" if password else ""
    return f"http://{login}{proxy.value('host')}:{proxy.value('port') or 8080}"
