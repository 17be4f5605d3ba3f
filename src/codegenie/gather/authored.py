"""The YAML files that people write for codegenie: a repository's under .codegenie/, and the user's."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from codegenie import config
from codegenie.errors import BadInput
from codegenie.gather.contract import ParsedT, View
from codegenie.gather.externals import FileSignatures
from codegenie.gather.records import Gap
from codegenie.gather.source import SourceText
from codegenie.repo.paths import language_of
from codegenie.secrets import secretscan
from codegenie.secrets.redact import short
from codegenie.text import nested, textfile

FORMAT_VERSION = 1
USER = "$CODEGENIE_HOME"

Texts = tuple[Annotated[str, msgspec.Meta(min_length=1)], ...]


class AuthoredEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: config.Text


EntryT = TypeVar("EntryT", bound=AuthoredEntry)


def by_relative_path(signatures: FileSignatures, folder: Path) -> dict[str, Path]:
    """The files by their paths below `folder`. If `folder` is itself a file, by its name."""
    paths = (Path(os.fsdecode(path)) for path in signatures)
    return {path.name if path == folder else path.relative_to(folder).as_posix(): path for path in paths}


def read_user_file(path: Path) -> SourceText:
    return SourceText(textfile.read_bytes(path, "it"), language_of(path.name))


def load(
    view: View, signatures: FileSignatures, folder: str, parse: Callable[[str, SourceText], ParsedT]
) -> Iterator[ParsedT]:
    """Parses the view's files, and then the user's in `folder`. One that cannot be read is added to the view's gaps."""
    yield from view.parsed(parse, strict=True)
    for name, path in by_relative_path(signatures, config.home() / folder).items():
        if name.endswith((".yaml", ".yml")) and not path.name.startswith("."):
            try:
                yield parse(f"{USER}/{folder}/{name}", read_user_file(path))
            except BadInput as error:
                view.gaps.append(Gap(f"{USER}/{folder}/{name}", str(error), "unreadable"))


def documents(source: SourceText) -> list[Any]:
    """A file's YAML documents, unmasked since a pattern may look like a secret. Show them by `without_secrets`."""
    from codegenie.text import yamltext

    if source.binary:
        raise BadInput("it is not text; save it as UTF-8")
    with errors_without_secrets(source):
        return yamltext.load_with_lines(textfile.TextFile("it", source.unmasked.decode()))


@contextmanager
def errors_without_secrets(source: SourceText) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(without_secrets(str(error), source)) from error


def without_secrets(text: str, source: SourceText) -> str:
    return short(secretscan.without_copies(text.encode(errors="replace"), source.secrets).decode(errors="replace"), 600)


def entries(source: SourceText, key: str, kind: type[EntryT]) -> list[tuple[int, EntryT]]:
    """The entries of the list under `key`, each with its line. As with `documents`, nothing is masked."""
    with errors_without_secrets(source):
        found = [(nested.line(item), _entry(item, kind)) for each in documents(source) for item in _items(each, key)]
        first: dict[str, int] = {}
        for line, entry in found:
            if entry.id in first:
                raise BadInput(f"lines {first[entry.id]} and {line} both have the id `{entry.id}`; rename one")
            first[entry.id] = line
    return found


def check_version(document: dict[str, Any]) -> None:
    if (version := document.get("version", str(FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise BadInput(
            f"it has version {version or 'none'} and this codegenie reads version {FORMAT_VERSION}; "
            "upgrade codegenie or correct the number"
        )


def _items(document: Any, key: str) -> list[Any]:
    if not isinstance(document, dict):
        raise BadInput(f"it is not a table; put the entries in a list under `{key}:`")
    check_version(document)
    if unknown := [name for name in document if name not in ("version", key)]:
        raise BadInput(f"line {nested.line(unknown[0])} has the unknown key `{unknown[0]}`; use `version` and `{key}`")
    if not isinstance(items := document.get(key) or [], list):
        raise BadInput(f"`{key}` at line {nested.line(document, key)} is not a list; start each entry with `- `")
    return items


def _entry(item: Any, kind: type[EntryT]) -> EntryT:
    lists = {field.encode_name for field in msgspec.structs.fields(kind) if field.type == Texts}
    value = without_lines(item)
    if isinstance(value, dict):
        given = {key: each for key, each in value.items() if key == "pattern" or each not in ("", "null", "~")}
        value = {key: [each] if key in lists and isinstance(each, str) else each for key, each in given.items()}
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, BadInput) as error:  # the second is from an entry's own checks
        cause = str(error).replace("`$.", "`").replace("Invalid RFC3339 encoded date", "Expected a date as YYYY-MM-DD")
        raise BadInput(
            f"the entry at line {nested.line(item)} is not valid ({cause}); "
            "correct it (docs/gather-organisation.md lists the keys)"
        ) from error


def without_lines(value: Any) -> Any:
    """A YAML value as plain strings, lists and tables, which no longer know their lines."""
    if isinstance(value, dict):
        return {without_lines(key): without_lines(each) for key, each in value.items()}
    return list(map(without_lines, value)) if isinstance(value, list) else str.__str__(value)


def globs(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A test of paths. The globs are as in .gitignore, but with `{a,b}`, and a `!` pattern always has the last word."""
    from codegenie.ecosystems.globs import expand_braces
    from codegenie.repo.files import matcher

    def any_of(chosen: Iterable[str]) -> Callable[[str], bool]:
        rooted = (pattern[1:] if pattern.startswith("./") else pattern for pattern in chosen)
        return matcher([each for pattern in rooted for each in expand_braces(pattern)])

    taken_in = [pattern for pattern in patterns if not pattern.startswith("!")]
    try:
        inside, out = any_of(taken_in), any_of(pattern[1:] for pattern in patterns if pattern.startswith("!"))
    except BadInput as error:
        raise BadInput(f"a glob is not valid ({error.__cause__}); write it as in .gitignore") from error
    if patterns and not taken_in:
        raise BadInput("every glob starts with `!`, so none matches; add one such as `*`")
    return lambda path: inside(path) and not out(path)


def regex(pattern: str) -> Any:
    """Compiles a user's pattern with RE2, for bytes. `^` and `$` match at each line."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise BadInput(f"the pattern is not valid RE2 ({cause}); RE2 has no lookaround or backreferences") from error
