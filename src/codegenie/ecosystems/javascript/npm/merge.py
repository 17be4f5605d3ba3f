"""Carries into the user's lockfile only what a change did, and none of what npm does unasked.

A relock with nothing asked for already rewrites a lockfile: it drops fields and entries, reorders
keys, and writes this machine's registry. So the result is merged three ways, against such a relock.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.javascript.npm import graph, lockfile
from codegenie.ecosystems.javascript.npm.graph import Entries
from codegenie.ecosystems.model import Pin
from codegenie.text.jsontext import Object

_OF_THE_TARBALL = ("resolved", "integrity", "libc")
_FLAGS = {"dev", "optional", "devOptional"}


def merge(users: Object, plain_relock: Object, result: Object, moved: Iterable[Pin]) -> Object:
    """The user's lockfile, in its own version, with what differs between npm's two relocks, both in version 2."""
    merged = dict(users)
    packages = _merge(lockfile.entries(users), plain_relock["packages"], result["packages"], set(moved))
    if "packages" in users:
        merged["packages"] = packages
    if "dependencies" in users or "packages" not in users:
        old, plain, new = map(lockfile.flatten, (users, plain_relock, result))
        kept = {place: entry for place, entry in old.items() if place in packages and place not in plain}
        merged["dependencies"] = lockfile.nest(_ordered(kept | _entries(old, plain, new), old, new))
    return merged


def mended(users: Object, result: Object) -> Object:
    """The user's lockfile, with the entries that a relock has added, replaced, removed or flagged anew."""

    def base(old: Entries, new: Entries) -> Entries:
        """What a relock with nothing to mend would have made of each entry."""
        same = (
            at for at in old.keys() & new.keys() if graph.is_installed(at) and _pin(at, old[at]) == _pin(at, new[at])
        )
        return old | {
            at: {k: v for k, v in new[at].items() if k not in _FLAGS} | {k: old[at][k] for k in _FLAGS & old[at].keys()}
            for at in same
        }

    packages = base(lockfile.entries(users), result["packages"])
    nested = lockfile.nest(base(lockfile.flatten(users), lockfile.flatten(result)))
    return merge(users, {"packages": packages, "dependencies": nested}, result, ())


def _merge(old: Entries, plain: Entries, new: Entries, moved: set[Pin]) -> Entries:
    merged = _entries(old, plain, new)
    dropped = {
        place: entry
        for place, entry in old.items()
        if place not in plain and place not in new and _pin(place, entry) not in moved
    }
    while misfits := [place for place in dropped if not _fits(place, merged, merged | dropped)]:
        for place in misfits:
            del dropped[place]
    return _ordered(merged | dropped, old, new)


def _fits(place: str, needed: Entries, entries: Entries) -> bool:
    """Whether an entry that npm would drop can stay: it has what it needs, and hides no version that another needs."""

    def met(parent: str, slot: str, spec: str) -> bool:
        child = graph.resolve(entries, parent, slot)
        return child is not None and semver.accepts(specs.range_of(spec), _pin(child, entries[child]).version)

    own, slot = entries[place], graph.slot_of(place)
    return (
        graph.container_of(place) in ("", *entries)
        and all(met(place, name, spec) for name, spec in table(own, "dependencies").items())
        and all(
            met(parent, slot, spec)
            for parent, entry in needed.items()
            if (spec := table(entry, "dependencies").get(slot)) and graph.resolve(entries, parent, slot) == place
        )
    )


def _entries(old: Entries, plain: Entries, new: Entries) -> Entries:
    known = {_pin(place, entry): entry for place, entry in old.items() if entry.get("integrity")}
    form = _UrlForm(old)
    merged = {}
    for place, entry in new.items():
        pin = _pin(place, entry)
        if place in old and (not graph.is_installed(place) or _pin(place, old[place]) == pin):
            merged[place] = _fields(old[place], plain.get(place, {}), entry)
        elif place not in old and plain.get(place) == entry and not graph.is_installed(place):
            continue
        elif pin in known and not entry.get("inBundle") and not entry.get("bundled"):
            merged[place] = _fields(known[pin], known[pin], entry)
        else:
            merged[place] = form.apply(pin, entry)
    return merged


def _fields(old: Object, plain: Object, new: Object) -> Object:
    merged = dict(old)
    for key in {**plain, **new}:
        if key in _OF_THE_TARBALL or plain.get(key) == new.get(key):
            continue
        if key not in new:
            merged.pop(key, None)
        elif all(isinstance(side.get(key), dict) for side in (old, plain, new)):
            merged[key] = _fields_of_table(old[key], plain[key], new[key])
        else:
            merged[key] = new[key]
    return _ordered(merged, old, new)


def _fields_of_table(old: Object, plain: Object, new: Object) -> Object:
    merged = {key: value for key, value in old.items() if key in new or key not in plain}
    return _ordered(merged | {key: value for key, value in new.items() if plain.get(key) != value}, old, new)


def _ordered(values: Object, old: Iterable[str], new: Iterable[str]) -> Object:
    """Old keys keep their order. A new one follows the key that it follows in `new`."""
    staying = dict.fromkeys(key for key in old if key in values)
    followers: dict[str | None, list[str]] = defaultdict(list)
    previous = None
    for key in new:
        if key in staying:
            previous = key
        elif key in values:
            followers[previous].append(key)
    order = [*followers[None], *(key for anchor in staying for key in (anchor, *followers[anchor]))]
    return {key: values[key] for key in order}


def _pin(place: str, entry: Object) -> Pin:
    version = str(entry.get("version", ""))
    if version.startswith("npm:"):
        return Pin(*specs.split_name(version[4:]))
    return Pin(str(entry.get("name") or graph.slot_of(place)), version)


class _UrlForm:
    """Makes a new entry's `resolved` look like its neighbours': on the same registry, or absent."""

    def __init__(self, entries: Entries) -> None:
        self._bases: dict[str, Counter[str | None]] = defaultdict(Counter)
        for place, entry in entries.items():
            pin = _pin(place, entry)
            if not graph.is_installed(place) or not pin.version[:1].isdigit() or entry.keys() & {"inBundle", "bundled"}:
                continue
            url = entry.get("resolved")
            if not url or (parts := _split(str(url), pin.name)):
                for key in (pin.name, _scope(pin.name), "*"):
                    self._bases[key][parts[0] if url and parts else None] += 1

    def apply(self, pin: Pin, entry: Object) -> Object:
        parts = _split(str(entry.get("resolved", "")), pin.name)
        seen = next(filter(None, (self._bases[key] for key in (pin.name, _scope(pin.name), "*"))), None)
        if not parts or not seen:
            return entry
        if (base := seen.most_common(1)[0][0]) is None:
            return {key: value for key, value in entry.items() if key != "resolved"}
        if base == parts[0]:
            return entry
        return entry | {"resolved": f"{base}{pin.name}/-/{pin.name.rpartition('/')[2]}-{pin.version}.tgz"}


def _scope(name: str) -> str:
    return name.rpartition("/")[0] + "/"


def _split(url: str, name: str) -> tuple[str, str] | None:
    """A registry's tarball URL, as the registry's base and the rest."""
    match = re.fullmatch(rf"(https?://.+?/)({re.escape(name).replace('/', '(?:/|%2[fF])')}/-/.+)", url)
    return (match[1], match[2]) if match else None
