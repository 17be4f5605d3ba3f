"""Says whether one use still works, from what the two releases were seen to offer."""

import re
from inspect import Parameter
from typing import Literal, NamedTuple

from codegenie.uses.api import Described
from codegenie.uses.find import Use

Verdict = Literal["sound", "unchecked", "broken"]

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Judged(NamedTuple):
    use: Use
    verdict: Verdict
    note: str = ""  # completes a sentence that starts with the use
    by_types: bool = False  # only the type checker objects


def words_of(use: Use, deep: bool) -> tuple[str, ...]:
    """What only a search of the release's code can find: a member of a value, and the options of a call."""
    member = () if use.symbol.static else use.symbol.path[-1:]
    return (*member, *(use.arguments.keywords if use.arguments and deep else ()))


def needs_old(use: Use, new: Described, deep: bool) -> bool:
    """Whether the verdict depends on the old release, which takes an install to look at."""
    if use.guarded:
        return False
    has_places = bool(new.parameters and use.arguments and use.arguments.positional)
    return bool(fault(use, new)) or (deep and bool(_missing_words(use, new) or has_places or _lost_call(use, new)))


def judge(use: Use, new: Described, old: Described | None, deep: bool) -> Judged | None:
    """None for a member that turns out not to be the package's."""
    member = None if use.symbol.static else use.symbol.path[-1]
    if old and (change := _change(use, new, old, deep)):
        only_read = member is not None and use.kind == "value" and new.exists is None
        return Judged(use, "unchecked" if only_read else "broken", change)
    if member and not new.exists and member not in new.own_words:
        return Judged(use, "unchecked", "could not be inspected") if new.words is None and use.kind == "call" else None
    if use.kind == "override" and not new.exists:
        return None
    if cause := fault(use, new):
        if use.guarded:
            return Judged(use, "unchecked", f"{cause}, which the code allows for")
        if use.by_repair:
            return Judged(use, "broken", f"is new in the repair, and {cause.replace('is gone', 'does not exist')}")
        return Judged(use, "unchecked", f"{cause}, and was not seen to work before")
    if new.exists is None and not member:
        return Judged(use, "unchecked", "could not be inspected")
    if new.esm_only and use.form != "module":
        return Judged(use, "unchecked", "is an ES module, which a build for CommonJS cannot load")
    if use.guarded and deep and (missing := _missing_words(use, new)):
        return Judged(use, "unchecked", f"names `{missing[0]}`, which the release does not")
    if use.kind == "opaque" or _is_handed_on(use, new):
        return Judged(use, "unchecked", "is used in a way that cannot be followed")
    return Judged(use, "sound", "still exists" if new.exists else "is still named in the release")


def _change(use: Use, new: Described, old: Described, deep: bool) -> str | None:
    """What worked with the old release and does not with the new."""
    member = None if use.symbol.static else use.symbol.path[-1]
    was_there = old.exists or (member in old.own_words and old.exists is None and use.kind != "override")
    lost = lost_options(use, new, old) if deep else []
    forgotten = f"is given `{lost[0]}`, which the release no longer knows" if lost else None
    if not was_there or fault(use, old):  # a repair may have pointed the call at a new name
        return forgotten if new.exists else None
    if cause := fault(use, new):
        return cause
    if _lost_call(use, new) and old.kind in ("function", "class"):
        return "is no longer a function"
    if deep and member in _missing_words(use, new) and member in old.own_words:
        return "is gone"
    if forgotten:
        return forgotten
    then, now = ([p.name for p in side.parameters or () if p.kind in _POSITIONAL] for side in (old, new))
    for at, name in enumerate(then[: use.arguments.positional] if use.arguments else ()):
        if name in now and now.index(name) != at:
            return f"now takes `{name}` in another place"
    return None


def lost_options(use: Use, new: Described, old: Described) -> list[str]:
    """The call's options that the old release reads, and that the new one does not name."""
    given = use.arguments.keywords if use.arguments else ()
    return [word for word in _missing_words(use, new) if word in given and word in old.options]


def fault(use: Use, release: Described) -> str | None:
    """Why the use cannot work with one release."""
    if release.exists is False:
        return f"is gone ({release.error})" if release.error else "is gone"
    if release.exists is None:
        return f"does not load ({release.error})" if release.error and use.symbol.static else None
    if release.esm_only and use.form == "require":
        return "is an ES module, which `require` cannot load"
    if use.arguments is None:
        return None
    if release.kind in ("module", "value") and use.symbol.static:
        return "is no longer a function"
    if release.shape.startswith("class") and not use.arguments.constructs:
        return "is a class, and needs `new`"
    if use.arguments.ends_in_function and _takes_no_callback(release.shape, use.arguments.positional):
        return "gives a promise, and takes no callback"
    return _mismatch(use, release)


def _takes_no_callback(shape: str, count: int) -> bool:
    """Whether an async JavaScript function has only its options, or nothing, where the last argument goes."""
    listed = re.fullmatch(r"async [^(]*\(([^()]*)\)", shape)
    if not listed or "..." in shape:
        return False
    names = [each.partition("=")[0].strip() for each in listed[1].split(",") if each.strip()]
    return len(names) < count or (len(names) == count and bool(re.fullmatch(r"(?i)opts?|options_?|config", names[-1])))


def _mismatch(use: Use, release: Described) -> str | None:
    if release.parameters is None or use.arguments is None:
        return None
    count, keywords, is_open, *_ = use.arguments
    kinds = {parameter.kind for parameter in release.parameters}
    places = [parameter.name for parameter in release.parameters if parameter.kind in _POSITIONAL]
    named = {parameter.name for parameter in release.parameters if parameter.kind in _BY_NAME}
    if unknown := [name for name in keywords if name not in named and Parameter.VAR_KEYWORD not in kinds]:
        may_be_handled = release.wrapped and (release.words is None or unknown[0] in release.own_words)
        return None if may_be_handled else f"takes no `{unknown[0]}`"
    if release.wrapped:
        return None
    if count > len(places) and Parameter.VAR_POSITIONAL not in kinds:
        return f"takes at most {len(places)} arguments by position"
    required = (p.name for p in release.parameters if p.required and p.kind in (*_POSITIONAL, *_BY_NAME))
    missing = [name for name in required if name not in (*places[:count], *keywords)]
    return f"needs `{missing[0]}`" if missing and not is_open else None


def _missing_words(use: Use, new: Described) -> list[str]:
    known = {*(new.words or ()), *(use.symbol.path[-1:] if new.exists else ())}
    return [word for word in words_of(use, deep=True) if word not in known] if new.words is not None else []


def _is_handed_on(use: Use, new: Described) -> bool:
    """Whether a whole module is passed on, so that any of its members may be used."""
    is_whole = use.symbol.path in ((), ("default",)) or new.kind == "module"
    return use.kind == "value" and is_whole


def _lost_call(use: Use, new: Described) -> bool:
    """Whether what is passed on would break its taker if it was a function before."""
    return _is_handed_on(use, new) and new.kind in ("module", "value")
