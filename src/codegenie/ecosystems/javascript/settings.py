"""This machine's Node and npm, and the user's npm configuration."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox import host
from codegenie.sandbox.network import Address
from codegenie.secrets.redact import remember_secret
from codegenie.text import textfile

# These decide what gets installed. The rest of the user's configuration stays outside the sandbox.
_PASSED_ON = (
    "registry", "strict-ssl", "legacy-peer-deps", "strict-peer-deps", "replace-registry-host",
    "install-links", "install-strategy", "ignore-scripts", "fetch-retries", "fetch-timeout",
)  # fmt: skip
_VARIABLE = re.compile(r"\$\{([^${}?]+)(\?)?\}")


@dataclass(frozen=True)
class NpmSettings:
    """The user's npm settings. `values` rank below a project's .npmrc, and `forced` above it, as variables do."""

    values: Mapping[str, str]
    forced: Mapping[str, str]
    authorities: str  # PEM certificates to trust
    proxy: str | None
    files: tuple[Path, ...]  # the global npmrc and the user's

    @classmethod
    def load(cls, node: Path | None = None) -> "NpmSettings":
        """`node` is a Node with an npm beside it, which is asked if there is none on PATH."""
        env = {"PATH": os.pathsep.join([*os.get_exec_path(), str(node.parent)])} if node else {}
        # Asked from the root folder, so that no project's .npmrc takes part.
        answer = host.ask(
            "npm", "config", "list", "--json", "--no-update-notifier", "--logs-max=0", cwd=Path("/"), env=env
        )
        try:
            listed = json.loads(answer.data)
            files = [Path(listed[name]) for name in ("globalconfig", "userconfig")]
        except (ValueError, KeyError) as error:
            raise Unavailable(f"`npm config list` fails; repair your npm configuration:\n{answer.error}") from error
        # npm does not list credentials, so they are read where it reads them.
        stored = {"registry": str(listed.get("registry", ""))}
        for path in filter(Path.is_file, files):
            stored |= parse_npmrc(str(path), textfile.read_bytes(path, str(path)), os.environ)
        from_env = {
            key if (key := name[len("npm_config_") :]).startswith("//") else key.lower().replace("_", "-"): value
            for name, value in os.environ.items()
            if name.lower().startswith("npm_config_") and value
        }
        credentials = {k: v for k, v in (stored | from_env).items() if k.startswith("//") and not _VARIABLE.search(v)}
        for key, value in credentials.items():
            if key.endswith(("_authToken", "_auth", "_password")):
                remember_secret(value)
        proxy = listed.get("https-proxy") and (stored | from_env).get("https-proxy")
        return cls(
            values=_passed_on(stored),
            forced=_passed_on(from_env) | credentials,
            authorities=_authorities(listed.get("cafile"), listed.get("ca")),
            proxy=proxy or (listed.get("proxy") and (stored | from_env).get("proxy")) or None,
            files=tuple(files),
        )

    def registries(self) -> frozenset[Address]:
        """The hosts that the user has named as registries, or holds credentials for."""
        both = {**self.values, **self.forced}
        urls = [url for key, url in both.items() if key.endswith("registry")]
        urls += [f"https:{key.rpartition(':')[0]}" for key in both if key.startswith("//")]
        return frozenset(map(registry_address, urls))


def registry_address(url: str) -> Address:
    try:
        return Address.of_url(url)
    except ValueError as error:
        raise BadInput(f"the npm registry {url!r} is not a URL ({error}); correct it in .npmrc") from error


def parse_npmrc(name: str, data: bytes, variables: Mapping[str, str]) -> dict[str, str]:
    return dict(npmrc_entries(name, data, variables))


def npmrc_entries(name: str, data: bytes, variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The keys and values of an .npmrc, with variables filled in. One that is not set stays as written, as in npm."""

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda match: variables.get(match[1], "" if match[2] else match[0]), text)

    for line in textfile.decode(name, data).readable.splitlines():
        key, given, value = (part.strip() for part in line.partition("="))
        if key and not key.startswith((";", "#")):
            quoted = re.fullmatch(r"([\"'])(.*)\1", value)
            value = quoted[2] if quoted else re.split(r"(?<!\\)[;#]", value)[0].strip()
            yield expand(key.strip("\"'")), expand(value) if given else "true"


def unset_variables(npmrc: Mapping[str, str]) -> list[str]:
    return sorted({match[1] for text in (*npmrc, *npmrc.values()) for match in _VARIABLE.finditer(text)})


def _passed_on(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if key in _PASSED_ON or key.endswith(":registry")}


def _authorities(cafile: str | None, inline: str | list[str] | None) -> str:
    paths = [Path(name) for name in (cafile, os.environ.get("NODE_EXTRA_CA_CERTS")) if name]
    texts = [path.read_text(errors="replace") for path in dict.fromkeys(paths) if path.is_file()]
    texts += [inline] if isinstance(inline, str) else inline or []
    pem = r"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----"
    return "\n".join(dict.fromkeys(re.findall(pem, "\n".join(texts).replace("\\n", "\n"), re.ASCII)))
