"""Lets the user's index stand in for one that a lockfile names, and that the sandbox may not reach."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing

from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.index import PackageIndex
from codegenie.ecosystems.python.settings import address_of, is_public, is_remote
from codegenie.ecosystems.python.source import ParsedProject


def stand_ins(client: PythonClient, source: ParsedProject, origins: Mapping[Pin, str]) -> dict[str, str]:
    """The user's index, for each of these indexes that it mirrors.

    It must have every package that is locked to that index, with a locked hash. Otherwise a stranger's package could
    be taken for a private one of the same name.
    """
    settings = client.settings
    foreign = [url for url in dict.fromkeys(origins.values()) if is_foreign(client, url)]
    if not foreign or not settings.indexes or not is_remote(own := settings.indexes[0]):
        return {}
    locked = set(re.findall(r"sha256:(\w{64})", source.documents[0].text))
    with closing(PackageIndex(settings, client.hosts, lambda name: [own], (), ())) as index:
        return {
            url: own
            for url in foreign
            if is_public(url) or _has_all(index, [pin for pin, origin in origins.items() if origin == url], locked)
        }


def is_foreign(client: PythonClient, url: str) -> bool:
    return is_remote(url) and address_of(url) not in client.hosts


def _has_all(index: PackageIndex, pins: Sequence[Pin], locked: set[str]) -> bool:
    """Asks for one package after another, so that the first private name is the last that the index hears."""
    try:
        return all(not locked.isdisjoint(index.digests(pin)) for pin in pins)
    except Refused:  # it lacks one
        return False
