"""The two syntaxes of yarn.lock. Both map lists of descriptors, such as `a@^1.0.0`, to entries."""

import json
import re
from collections.abc import Iterator

from codegenie.ecosystems.documents import malformed, unknown_version
from codegenie.text.jsontext import Object
from codegenie.text.textfile import MAX_DEPTH, TextFile

METADATA = "__metadata"
_NEWEST = 10

_WORD = r'"(?:[^"\\]++|\\.)*+"|[^\s",:#][^\s,:]*+(?::++[^\s,:]++)*+'
_LINE = re.compile(
    rf"([ \t]*+)(?:((?:{_WORD})(?:[ \t]*+,[ \t]*+(?:{_WORD}))*+)[ \t]*+:|({_WORD}):?[ \t]++({_WORD}))[ \t]*+(?:#.*)?"
)
_WORDS = re.compile(_WORD)


def load(file: TextFile) -> Object:
    """Parses either syntax. A key with several descriptors has them joined by `, `."""
    if re.search(r"""^["']?__metadata["']?:""", file.text, re.MULTILINE):
        from codegenie.text import yamltext

        lock = yamltext.load(file)
        version = lock[METADATA].get("version") if isinstance(lock.get(METADATA), dict) else None
        if version not in list(map(str, range(1, _NEWEST + 1))):
            raise unknown_version(file.name, version, f"up to {_NEWEST}")
    else:
        lock = _classic(file)
    for key, entry in lock.items():
        needed = ("version", "resolution") if METADATA in lock and key != METADATA else ("version",)
        if not isinstance(entry, dict) or not all(isinstance(entry.get(field), str) for field in needed):
            raise malformed(file.name, f"{key} has no {' or no '.join(needed)}")
    return lock


def descriptors(key: str) -> list[str]:
    return re.split(r" *, *(?=@?[^\s@,]+@)", key)


def _classic(file: TextFile) -> Object:
    file.check_values("\r\n,")
    header = re.search(r"^# yarn lockfile v(\d+)", file.text, re.MULTILINE)
    if header and header[1] != "1":
        raise unknown_version(file.name, header[1], "1")
    lock: Object = {}
    stack = [(-1, lock)]
    for number, line in enumerate(re.split(r"\r\n?|\n", file.text), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        match = _LINE.fullmatch(line.rstrip())
        if not match or (match[3] and not match[1]):
            raise file.syntax_error("yarn.lock syntax", f"line {number}")
        while len(match[1]) <= stack[-1][0]:
            stack.pop()
        try:
            if match[2]:
                key = ", ".join(map(_unquoted, _WORDS.findall(match[2])))
                stack[-1][1][key] = {}
                stack.append((len(match[1]), stack[-1][1][key]))
            else:
                stack[-1][1][_unquoted(match[3])] = _unquoted(match[4])
        except ValueError as error:
            raise file.syntax_error("yarn.lock syntax", f"a string on line {number}") from error
        if len(stack) > MAX_DEPTH:
            raise file.too_deep()
    return lock


def _unquoted(word: str) -> str:
    if word[0] != '"':
        return word
    return word[1:-1] if "\\" not in word else str(json.loads(word))


def dump(lock: Object) -> str:
    """Text that yarn reads, and then writes again in its own layout."""
    return json.dumps(lock) if METADATA in lock else "\n".join(["# yarn lockfile v1", *_classic_lines(lock, ""), ""])


def _classic_lines(owner: Object, margin: str) -> Iterator[str]:
    for key, value in owner.items():
        if isinstance(value, str):
            yield f"{margin}{json.dumps(key)} {json.dumps(value)}"
        elif value:
            yield margin + ", ".join(map(json.dumps, [key] if margin else descriptors(key))) + ":"
            yield from _classic_lines(value, f"{margin}  ")


def key_lines(text: str) -> dict[str, int]:
    """The line of each entry, by its first descriptor."""
    starts = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line[:1].strip() not in ("", "#"))
    return {descriptors(line.removeprefix("? ").rstrip().rstrip(":").replace('"', ""))[0]: n for n, line in starts}
