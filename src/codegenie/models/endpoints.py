"""Where a model is served, and the key for it."""

import os
from typing import NamedTuple
from urllib.parse import urlsplit

from codegenie import config
from codegenie.errors import BadInput
from codegenie.sandbox.network import Address
from codegenie.secrets.redact import remember_secret

_BUILT_IN = {
    "anthropic": config.Provider("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "openai": config.Provider("https://api.openai.com/v1", "OPENAI_API_KEY"),
}


class Endpoint(NamedTuple):
    provider: str
    name: str
    url: str
    key_variable: str | None

    @property
    def model(self) -> str:
        return f"{self.provider}/{self.name}"


def split(model: str) -> tuple[str, str]:
    provider, _, name = model.partition("/")
    if not provider or not name:
        raise BadInput(f"the model {model!r} names no provider; write PROVIDER/NAME, such as openai/gpt-5-mini")
    return provider, name


def find(model: str, settings: config.ModelSettings) -> Endpoint:
    provider, name = split(model)
    file = config.home() / "config.toml"
    entry = settings.providers.get(provider) or _BUILT_IN.get(provider)
    if entry is None:
        raise BadInput(
            f"the provider {provider!r} is not known; add this to {file}:\n"
            f'[models.providers."{provider}"]\nurl = "https://HOST/v1"\n'
            'key_variable = "NAME_OF_THE_VARIABLE"  # leave it out if the server needs no key'
        )
    try:
        Address.of_url(entry.url)
    except ValueError as error:
        raise BadInput(f"{file}: the url of the provider {provider!r} is not valid ({error}); correct it") from error
    url = entry.url.rstrip("/")
    return Endpoint(provider, name, url if urlsplit(url).path else f"{url}/v1", entry.key_variable)


def key(endpoint: Endpoint) -> str:
    if endpoint.key_variable is None:
        return ""
    value = os.environ.get(endpoint.key_variable, "").strip()
    remember_secret(value)
    if not value:
        raise BadInput(
            f"{endpoint.model} needs a key; set ${endpoint.key_variable}, or name another variable in "
            f"{config.home() / 'config.toml'}:\n"
            f'[models.providers."{endpoint.provider}"]\nurl = "{endpoint.url}"\nkey_variable = "NAME_OF_THE_VARIABLE"'
        )
    if not (value.isascii() and value.isprintable()):
        raise BadInput(f"${endpoint.key_variable} has a character that no key has; set it to the key alone")
    return value
