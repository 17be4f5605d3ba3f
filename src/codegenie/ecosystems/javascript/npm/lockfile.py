"""The two layouts of an npm lockfile: `packages`, flat by location, and the nested `dependencies`."""

import posixpath
from typing import Any

from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.javascript import specs
from codegenie.ecosystems.javascript.npm import graph
from codegenie.ecosystems.javascript.npm.graph import Entries
from codegenie.ecosystems.model import Inventory, Lines
from codegenie.errors import BadInput
from codegenie.secrets.redact import short
from codegenie.text import jsontext
from codegenie.text.jsontext import Object
from codegenie.text.textfile import TextFile


def load(file: TextFile) -> Object:
    lock = jsontext.load(file)
    version = lock.get("lockfileVersion", 1 if "dependencies" in lock else None)
    if version not in (1, 2, 3):
        raise BadInput(
            f"{file.name} has lockfileVersion {short(str(version), 20)}, and codegenie reads 1, 2 and 3; "
            "upgrade codegenie, or write the file again with `npm install --lockfile-version 3`"
        )
    if version == 3 and "packages" not in lock:
        raise _malformed(file.name, "packages")
    for location, entry in _table(lock, "packages", file.name).items():
        if not isinstance(entry.get("resolved") or "", str) or location.startswith("/") or "\0" in location:
            raise _malformed(file.name, location)
    flatten(lock, file.name)
    return lock


def entries(lock: Object) -> Entries:
    """The `packages` table, or what can be known of it from a version 1 lockfile."""
    if "packages" in lock:
        return dict(lock["packages"])
    found: Entries = {}
    for location, old in flatten(lock).items():
        entry: Object = {key: old[key] for key in ("version", "resolved", "integrity", "dev", "optional") if key in old}
        entry |= {"dependencies": old.get("requires"), "inBundle": old.get("bundled")}
        version = str(old.get("version", ""))
        if version.startswith("npm:"):
            entry["name"], entry["version"] = specs.split_name(version[4:])
        elif ":" in version:
            entry["resolved"] = version
        if version.startswith("file:") and not version.endswith((".tgz", ".tar", ".tar.gz")):
            target = posixpath.normpath(version[5:])
            found[target] = {"dependencies": entry["dependencies"]}
            entry = {"link": True, "resolved": target}
        # A link's own dependencies lie under its target.
        container = graph.container_of(location)
        while container and not found.get(container, {}).get("link"):
            container = graph.container_of(container)
        found[found[container]["resolved"] + location[len(container) :] if container else location] = entry
    return found


def flatten(owner: Object, name: str = "", container: str = "") -> Entries:
    """The nested `dependencies` by location, each without the ones nested in it."""
    flat = {}
    for slot, entry in _table(owner, "dependencies", name).items():
        location = graph.place_in(container, slot)
        flat[location] = {key: value for key, value in entry.items() if key != "dependencies"}
        flat |= flatten(entry, name, location)
    return flat


def lines(lock: Document, inventory: Inventory) -> Lines:
    found: Lines = {}
    for path, line in jsontext.key_lines(lock.file.text):
        if path[0] == "packages" and len(path) == 2:
            location = path[1]
        elif "packages" not in lock.value and set(path[::2]) == {"dependencies"} and len(path) % 2 == 0:
            location = "/".join(graph.NESTING + slot for slot in path[1::2])
        else:
            continue
        if package := inventory.packages.get(location):
            found.setdefault((lock.file.name, package.pin), line)
    return found


def nest(flat: Entries) -> Object:
    nodes: Entries = {"": {"dependencies": {}}} | {location: dict(entry) for location, entry in flat.items()}
    for location in flat:
        if (container := nodes.get(graph.container_of(location))) is not None:
            container.setdefault("dependencies", {})[graph.slot_of(location)] = nodes[location]
    return dict(nodes[""]["dependencies"])


def without_extraneous(lock: Object) -> Object:
    """Drops the orphans that npm sometimes keeps in a version 2 lockfile, flagged, where it should prune them."""

    def needed(table: Entries) -> Entries:
        return {
            place: entry
            for place, entry in table.items()
            if not entry.get("extraneous") or entry.get("inBundle") or entry.get("bundled")
        }

    return lock | {"packages": needed(lock["packages"]), "dependencies": nest(needed(flatten(lock)))}


def _table(owner: Object, key: str, name: str) -> dict[str, Any]:
    value = owner.get(key, {})
    if not isinstance(value, dict):
        raise _malformed(name, key)
    for place, entry in value.items():
        if not isinstance(entry, dict):
            raise _malformed(name, place)
    return value


def _malformed(name: str, key: str) -> BadInput:
    return BadInput(f"{name} is malformed at {short(key)!r}; restore it, or write it again with `npm install`")
