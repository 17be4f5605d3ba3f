"""The user's own settings of the go command: the environment, and what `go env -w` has written."""

import os
import re
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from codegenie.errors import BadInput
from codegenie.secrets.redact import remember_secret

if TYPE_CHECKING:
    from codegenie.sandbox.network import Address

WHERE = "GOPROXY (see `go env`)"
_PUBLIC_STORAGE = "https://storage.googleapis.com"  # where Go's default proxy sends requests for large modules
_FOR_DOWNLOADS = ("GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE", "GOVCS")
_NAMES = (*_FOR_DOWNLOADS, "GOFLAGS", "GOMODCACHE", "GOPATH")


@dataclass(frozen=True)
class GoSettings:
    values: dict[str, str]
    default_proxy: str

    @classmethod
    def load(cls) -> "GoSettings":
        """The defaults are those of an installed Go, in its go.env. With none, no proxy is asked."""
        from codegenie.ecosystems.go.toolchains import from_conda, installed

        written = _read(Path(os.environ.get("GOENV") or _config_folder() / "go/env"))
        defaults = next(filter(None, (_read(each.root / "go.env") for each in chain(installed(), from_conda()))), {})
        values = {name: os.environ.get(name) or written.get(name) or defaults.get(name, "") for name in _NAMES}
        values["GOPROXY"] = values["GOPROXY"] or "off"
        for password in re.findall(r"://[^/:@]*:([^/@]+)@", values["GOPROXY"]):
            remember_secret(unquote(password))
        return cls(values, defaults.get("GOPROXY", "").partition(",")[0])

    @property
    def proxies(self) -> list[tuple[str, bool]]:
        """Each proxy's URL, with whether the next is asked after any failure, and not only for what it lacks."""
        found = []
        for url, separator in re.findall(r"\s*([^,|\s]+)\s*([,|]?)", self.values["GOPROXY"]):
            if url in ("off", "direct"):
                break
            found.append(((url if "://" in url else f"https://{url}").rstrip("/"), separator == "|"))
        return found

    def is_private(self, module: str) -> bool:
        """Whether no proxy may learn of a module."""
        steps = module.split("/")
        for pattern in filter(None, (self.values["GONOPROXY"] or self.values["GOPRIVATE"]).split(",")):
            globs = pattern.strip().rstrip("/").split("/")
            if len(globs) <= len(steps) and all(map(fnmatchcase, steps, globs)):
                return True
        return False

    @property
    def module_cache(self) -> Path:
        gopath = self.values["GOPATH"].partition(os.pathsep)[0] or Path.home() / "go"
        return Path(self.values["GOMODCACHE"] or Path(gopath, "pkg/mod"))

    @property
    def flags(self) -> list[str]:
        """The user's flags that say what is built. The others name this machine's files, or may let go.mod change."""
        return [flag for flag in self.values["GOFLAGS"].split() if re.match(r"--?(tags=|trimpath|p=)", flag)]

    def folders(self) -> list[Path]:
        folders = (Path(unquote(urlsplit(url).path)) for url, _ in self.proxies if url.startswith("file://"))
        return [folder for folder in folders if folder.is_dir()]

    def hosts(self, storage: bool = True) -> "frozenset[Address]":
        """The proxies and the checksum database. Anyone can publish on the public proxy's `storage` host."""
        from codegenie.sandbox.network import Address

        urls = [url for url, _ in self.proxies if not url.startswith("file://")]
        urls += [_PUBLIC_STORAGE] if storage and self.default_proxy in urls else []
        if (database := self.values["GOSUMDB"].split() or ["off"]) != ["off"]:
            urls.append(database[1] if database[1:] else f"https://{database[0].partition('+')[0]}")
        try:
            return frozenset(map(Address.of_url, urls))
        except ValueError as error:
            raise BadInput(f"GOPROXY or GOSUMDB has a bad URL ({error}); correct it with `go env -w`") from error

    def variables(self, logins: bool) -> dict[str, str]:
        found = {name: self.values[name] for name in _FOR_DOWNLOADS if self.values[name]}
        return found if logins else found | {"GOPROXY": re.sub(r"(?<=://)[^/,|]*@", "", found["GOPROXY"])}

    def logins(self) -> dict[str, tuple[str, str]]:
        """The user and the password that .netrc has for each host. Like the go command, it takes no `default`."""
        import netrc

        path = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
        try:
            entries = netrc.netrc(str(path)).hosts if path.is_file() else {}
        except (OSError, UnicodeError, netrc.NetrcParseError) as error:
            raise BadInput(f"{path} cannot be read as a .netrc; correct it, or name another in NETRC") from error
        found = {host: (user, password or "") for host, (user, _, password) in entries.items() if host != "default"}
        for _, password in found.values():
            remember_secret(password)
        return found


def authorities() -> Path | None:
    """The certificates that the user has Go trust in place of the system's."""
    named = os.environ.get("SSL_CERT_FILE")
    return Path(named) if named and Path(named).is_file() else None


def _read(path: Path) -> dict[str, str]:
    try:
        lines = path.read_text(errors="replace").splitlines()
    except OSError:  # most users have no such file, nor has Go before 1.21
        return {}
    return dict(line.strip().partition("=")[::2] for line in lines)


def _config_folder() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
