"""The environment variables that the code reads."""

import re
from collections.abc import Iterator

from codegenie.gather.contract import Probe, View
from codegenie.gather.probes.code import syntax
from codegenie.gather.probes.code.syntax import Node, argument, calls, first_child, line, literal, text, words
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed, plural, tally, with_details
from codegenie.secrets.redact import short

_Site = tuple[int, str | None]
_OWNERS = ("process.env", "process?.env", "globalThis.process.env", "import.meta.env", "Bun.env", "Deno.env")
_LIBRARIES = (b"Env(", b"from decouple ", b"from starlette.config ")
_CASTS = ("as_expression", "satisfies_expression", "non_null_expression", "parenthesized_expression")


class Variable(Record, frozen=True):
    file: str
    line: int
    name: str | None  # null if it is computed, or if the whole environment is used


class Variables(Record, frozen=True):
    in_source: list[str]  # the most read first


def _is_written(node: Node) -> bool:
    parent = node.parent
    if parent and parent.type in ("assignment_expression", "assignment"):
        return parent.child_by_field_name("left") == node
    return bool(parent and parent.type in ("unary_expression", "delete_statement") and text(parent).startswith("del"))


def _javascript(source: SourceText) -> Iterator[_Site]:
    if b".env" not in source.data:
        return
    for word in words(source, "env"):
        whole = word.parent
        if whole is None or text(whole) not in _OWNERS:
            continue
        while whole.parent and whole.parent.type in _CASTS:
            whole = whole.parent
        if (use := whole.parent) is None or _is_written(use):
            continue
        pattern = use.child_by_field_name("name") or use.child_by_field_name("left")
        if use.type == "member_expression":
            if use.parent and use.parent.child_by_field_name("function") == use:  # as in Deno.env.get("A")
                yield line(word), literal(argument(use.parent))
            else:
                yield line(word), text(use.child_by_field_name("property"))
        elif use.type == "subscript_expression":
            yield line(word), literal(use.child_by_field_name("index"))
        elif pattern and pattern.type == "object_pattern":
            for member in pattern.named_children:
                key = member.child_by_field_name("key") or member.child_by_field_name("left") or member
                if member.type != "comment":
                    yield line(member), text(key) if "identifier" in key.type else literal(key)
        elif not _is_written(whole):
            yield line(word), None


def _settings_fields(source: SourceText) -> Iterator[_Site]:
    """The fields of pydantic's settings. Each reads the variable of its alias, or of the prefix and its name."""
    for word in words(source, "BaseSettings", r"\s*[,)]"):
        base = word.parent if word.parent and word.parent.type == "attribute" else word
        owner = base.parent and base.parent.parent
        if owner and owner.type == "class_definition" and (body := owner.child_by_field_name("body")):
            prefix = re.search(r"\benv_prefix\W{1,4}?[\"'](\w*)[\"']", text(owner))
            for statement in body.named_children:
                field = re.match(r"(?!model_config\b)([A-Za-z]\w*)\s*:(?!\s*(?:\w+\.)?ClassVar)", text(statement))
                if field and statement.type in ("expression_statement", "assignment"):
                    alias = re.search(r"\b(?:validation_alias|alias|env)\s*=\s*(?:[\"'](\w+))?", text(statement))
                    yield line(statement), alias[1] if alias else f"{prefix[1] if prefix else ''}{field[1]}".upper()


def _settings_calls(source: SourceText) -> Iterator[_Site]:
    """Calls of `env("A")` and `env.int("A")` (django-environ, environs) and `config("A")` (decouple, Starlette)."""
    for name, method in (("env", r"(?:\.\w+)?"), ("config", "")):
        for word in words(source, name, method + r"\(\s*[\"'][A-Z][A-Z\d_]*[\"']"):
            callee = word.parent if word.parent and word.parent.type == "attribute" else word
            if callee.start_byte == word.start_byte and callee.parent and not text(callee).endswith(".prefixed"):
                yield line(word), literal(argument(callee.parent))


def _python(source: SourceText) -> Iterator[_Site]:
    yield from _settings_fields(source)
    if any(map(source.data.__contains__, _LIBRARIES)):
        yield from _settings_calls(source)
    yield from ((line(call), literal(argument(call))) for call, on in calls(source, "getenv") if on in ("", "os"))
    # Alone, `environ` is as likely to be a WSGI request.
    uses = list(words(source, "environ"))
    is_imported = any(text(word.parent and word.parent.parent).startswith("from os ") for word in uses)
    for word in uses:
        bare = word if is_imported else None
        whole = word.parent if text(word.parent) == "os.environ" else bare
        if whole is None or (use := whole.parent) is None or use.type == "dotted_name" or _is_written(use):
            continue
        if use.type == "subscript":
            yield line(word), literal(use.child_by_field_name("subscript"))
        elif use.type == "comparison_operator":
            yield line(word), literal(first_child(use))
        elif use.parent and text(use.child_by_field_name("attribute")) in ("get", "pop", "setdefault"):
            yield line(word), literal(argument(use.parent))
        else:
            yield line(word), None


_PER_FILE = syntax.per_file(list[_Site], _javascript, _python)


def _run(view: View) -> Facts[Variable]:
    readings = view.readings(_PER_FILE).items()
    rows = [Variable(path, number, name and short(name)) for path, sites in readings for number, name in sites]
    own = in_source(rows)
    names = list(tally(row.name for row in own if row.name))
    unnamed = sum(row.name is None for row in own)
    sentences = [
        f"The source reads {with_details(plural(len(names), 'environment variable'), listed(names, 10))}.",
        f"In {plural(unnamed, 'place')} the name is computed, or the whole environment is used." if unnamed else "",
    ]
    return Facts(rows, sentences, Variables(names[:100]))


PROBE = Probe("environment", "code", _run, Variable, Variables, per_file=_PER_FILE)
