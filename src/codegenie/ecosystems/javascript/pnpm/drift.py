"""Undoes what pnpm changes without being asked.

When one dependency of a package moves, pnpm resolves the others again. It then adds an optional one that was not to be
had before, and moves one that is asked for by a tag. No setting stops that, but a frozen install takes the old lines.
"""

import re
from collections.abc import Collection, Iterator

from codegenie.ecosystems.javascript.pnpm import lockfile
from codegenie.ecosystems.javascript.pnpm.lockfile import Lock, LockEntry
from codegenie.ecosystems.model import Pin, reachable
from codegenie.text.textfile import decode

_SECTION = re.compile(r"(?m)^(packages|snapshots):\n((?:\n|  .*\n)*)")
_BLOCK = re.compile(r"(?m)^  '?(\S.*?)'?:(?: \{\})?\n(?:    .*\n)*")


def undone(text: str, before: str, chosen: Collection[Pin]) -> str:
    """The lockfile without the new releases that are not `chosen`, where the package that needs one has not moved."""
    old, new = _read(before), _read(text)
    if old.major != new.major or not (drift := list(_drift(old, new, chosen))):
        return text
    first, separator, last = text.rpartition("\n---\n")
    sections, earlier = _blocks(last), _blocks(before.replace("\r\n", "\n").rpartition("\n---\n")[2] + "\n")
    copies = sections["snapshots" if new.major == 9 else "packages"]
    for key, slot, reference in drift:
        copies[key] = _with_reference(copies[key], slot, reference)
    whole = _written(last, {name: earlier.get(name, {}) | blocks for name, blocks in sections.items()})
    kept = _in_use(_read(whole)) | (new.copies.keys() - _in_use(new))
    described = {key.partition("(")[0] for key in kept} if new.major == 9 else kept
    used = {
        name: {key: block for key, block in blocks.items() if key in (described if name == "packages" else kept)}
        for name, blocks in _blocks(whole).items()
    }
    return first + separator + _written(last, used)


def _drift(old: Lock, new: Lock, chosen: Collection[Pin]) -> Iterator[tuple[str, str, str | None]]:
    """Each entry and dependency that has drifted, with the reference that it had."""
    earlier = {pin: entry for key, entry in old.copies.items() if (pin := old.pin(key))}
    for key, entry in new.copies.items():
        if (was := old.copies.get(key) or ((pin := new.pin(key)) and earlier.get(pin))) is None:
            continue
        for slot, reference in _references(entry).items():
            child, then = new.pin(new.key(slot, reference)), _references(was).get(slot)
            is_unasked = child and child not in earlier and child not in chosen
            if (
                is_unasked
                and slot not in new.about(key).peer_dependencies
                and (then or slot in entry.optional_dependencies)
            ):
                yield key, slot, then


def _with_reference(block: str, slot: str, reference: str | None) -> str:
    def line(found: re.Match[str]) -> str:
        return (
            ""
            if reference is None
            else f"{found[1]}'{reference}'\n"
            if reference[0] == "@"
            else f"{found[1]}{reference}\n"
        )

    block = re.sub(rf"(?m)^(      '?{re.escape(slot)}'?: ).*\n", line, block)
    block = re.sub(r"(?m)^    optionalDependencies:\n(?!      )", "", block)
    return block if block.count("\n") > 1 else block.replace(":\n", ": {}\n")


def _in_use(lock: Lock) -> set[str]:
    importers = lock.importers.values() or [lock]
    tops = [lock.key(slot, found.version) for importer in importers for slot, _, found in importer.references()]

    def below(key: str) -> list[str]:
        return [lock.key(*each) for each in _references(lock.copies.get(key) or LockEntry()).items()]

    return reachable(tops, below)


def _references(entry: LockEntry) -> dict[str, str]:
    return entry.dependencies | entry.optional_dependencies


def _read(text: str) -> Lock:
    lock: Lock = lockfile.load(decode("pnpm-lock.yaml", text.encode()))["documents"][-1]
    return lock


def _blocks(text: str) -> dict[str, dict[str, str]]:
    """The text of each entry, by its section and its key."""
    return {name: {found[1]: found[0] for found in _BLOCK.finditer(body)} for name, body in _SECTION.findall(text)}


def _written(text: str, sections: dict[str, dict[str, str]]) -> str:
    def section(found: re.Match[str]) -> str:
        blocks = "".join(f"\n{block}" for _, block in sorted(sections[found[1]].items()))
        return f"{found[1]}:\n{blocks}" + ("\n" if found.end() < len(text) else "")

    return _SECTION.sub(section, text)
