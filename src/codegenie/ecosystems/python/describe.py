"""Runs in a project's environment, and prints a line about each symbol that `uses/api.py` asks about.

It must run on Python 3.6, and imports nothing of ours.
"""

import ast
import builtins
import functools
import importlib
import importlib.util
import inspect
import json
import os
import re
import sys
import textwrap
import types
import warnings
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_PLAIN = (str, bytes, int, float, bool, list, tuple, dict, set)
_LINES_OF_A_STAND_IN = 40  # a class that is only kept under an old name has fewer
_CUES = re.compile(r"(?i)deprecat|instead|renamed|favou?r|replaced|moved|alias (for|of)")


class Absent(Exception):
    def __init__(self, at: int, error: BaseException) -> None:
        super().__init__(str(error))
        self.at = at


def follow(steps: "list[str]") -> "list[Any]":
    """The value at each step. Raises Absent, or whatever importing raises."""
    values: list[Any] = []
    for at, step in enumerate(steps):
        name, error = ".".join(steps[: at + 1]), None
        try:
            if values:
                values.append(getattr(values[-1], step))
                continue
        except (AttributeError, ImportError) as raised:  # a module may raise either for a name that it has dropped
            error = raised
        if error and not hasattr(values[-1], "__path__"):
            raise Absent(at, error)
        try:
            values.append(importlib.import_module(name))
        except ImportError as raised:
            if raised.name != name:
                raise
            raise Absent(at, error or raised) from None
    return values


def by_source(steps: "list[str]") -> "dict[str, object]":
    """For a module that cannot be imported on its own, as when it needs the project's settings."""
    place = Path(root_of(steps[0]) or "")
    for step in steps[1:]:
        inner = [path for path in (place / step, place / (step + ".py")) if place.is_dir() and path.exists()]
        if not inner:
            file = place / "__init__.py" if place.is_dir() else place
            if not file.is_file():
                return {}
            if step in names_in(file):
                return {"exists": True} if step == steps[-1] else {}
            return {} if re.search(rb"import \*|__getattr__|globals\(\)", file.read_bytes()) else {"exists": False}
        place = inner[0]
    return {"exists": True}


def root_of(package: str) -> "str | None":
    spec = importlib.util.find_spec(package)
    return next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None


@functools.lru_cache(None)
def files_of(root: str) -> "list[Path]":
    found = [Path(root)] if Path(root).is_file() else Path(root).rglob("*")
    own = (path for path in found if path.suffix in (".py", ".pyi", ".so"))
    return sorted(path for path in own if not {"tests", "test"} & set(path.parts[len(Path(root).parts) :]))


@functools.lru_cache(None)
def names_in(file: Path) -> "set[str]":
    """The names and whole strings in a file's code, which leaves out what its comments and documentation mention."""
    found: set[str] = set()
    waiting = [compile(file.read_bytes(), str(file), "exec")]
    for code in waiting:
        found.update(code.co_names, code.co_varnames)
        for constant in code.co_consts:
            items = constant if isinstance(constant, (tuple, frozenset)) else [constant]
            found.update(item for item in items if isinstance(item, str))
            waiting += [item for item in items if isinstance(item, types.CodeType)]
    return found


def is_named(word: str, roots: "list[str]") -> bool:
    for file in (file for root in roots for file in files_of(root)):
        try:
            if word.encode() in file.read_bytes() and (file.suffix != ".py" or word in names_in(file)):
                return True
        except SyntaxError:  # it was written for another Python
            return True
    return False


def words(package: str, asked: "list[str]") -> "dict[str, object]":
    """Which of the words the package's own code has, and which it or anything that it has loaded has."""
    root = root_of(package) or ""
    own = [word for word in asked if root and is_named(word, [root])]
    loaded = (
        vars(module) for name, module in list(sys.modules.items()) if "." not in name and inspect.ismodule(module)
    )
    places = (next(iter(each.get("__path__") or ()), each.get("__file__") or "") for each in loaded)
    others = [place for place in places if "site-packages" in place]
    usual = {name for kind in (*_PLAIN, Path, type(sys.stdout)) for name in dir(kind)}
    return {
        "own_words": own,
        "options": own,
        "words": [w for w in asked if w in own or w in usual or is_named(w, others)],
    }


def member(owner: "Any", name: str) -> "dict[str, object]":
    """What can be told of a member of the value that calling `owner` gives."""
    made = owner if inspect.isclass(owner) else getattr(owner, "__annotations__", {}).get("return")
    if isinstance(made, str):
        made = getattr(owner, "__globals__", {}).get(made) or getattr(builtins, made, None)
    if not inspect.isclass(made):
        return {}
    if hasattr(made, name):
        is_bound = inspect.isfunction(inspect.getattr_static(made, name, None))
        return dict(facts(getattr(made, name), skip=int(is_bound)), value=getattr(made, name))
    if made in _PLAIN:
        return {"exists": False, "error": "it returns a " + made.__name__ + ", which has no " + name}
    if made is not owner or hasattr(made, "__getattr__") or made.__new__ is not object.__new__:
        return {}
    sources = [source_of(base) for base in made.__mro__[:-1]]
    may_be_set = re.compile(r"\.%s\b|\b%s\s*:|['\"]%s['\"]|setattr\(|__dict__" % (name, name, name))  # noqa: UP031
    return {} if not all(sources) or any(map(may_be_set.search, sources)) else {"exists": False}


def source_of(value: "Any") -> str:
    try:
        text = inspect.getsource(value)
        return text if inspect.ismodule(value) else textwrap.dedent(text)
    except (OSError, TypeError):  # it is compiled, or no function or class
        return ""


def facts(value: "Any", skip: int = 0) -> "dict[str, object]":
    kind = "class" if inspect.isclass(value) else "function" if callable(value) else "value"
    found: dict[str, object] = {"exists": True, "kind": "module" if inspect.ismodule(value) else kind}
    if type(value) in (int, str):
        found["constant"] = repr(value)[:200]
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):  # it is not callable, or is compiled and has no signature
        return dict(found, shape="callable" if callable(value) else type(value).__name__)
    parameters = [(p.name, int(p.kind), p.default is p.empty) for p in signature.parameters.values()]
    # A decorator may take other arguments than the function beneath it.
    is_wrapped = any(hasattr(each, "__wrapped__") for each in (value, getattr(value, "__init__", None)))
    return dict(found, shape=str(signature)[:200], parameters=parameters[skip:], wrapped=is_wrapped)


def address(value: "Any") -> "list[str]":
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    is_reachable = isinstance(module, str) and isinstance(name, str) and "<" not in name
    return [str(module), *str(name).split(".")] if is_reachable else []


def forwarded_to(function: "Any") -> "Any":
    """What a function hands its arguments to, if it does nothing else but warn."""
    if inspect.isclass(function):
        return next((base for base in function.__bases__ if base.__name__ == function.__name__), None)
    function = inspect.unwrap(function) if inspect.isfunction(function) else None
    tree: Any = ast.parse(source_of(function) or "pass").body[0]
    *before, last = getattr(tree, "body", [None])
    call: Any = getattr(last, "value", None)
    if not isinstance(call, ast.Call) or not all(isinstance(each, ast.Expr) for each in before):
        return None
    passed = [getattr(getattr(each, "value", each), "id", None) for each in [*call.args, *call.keywords]]
    own = [name for name in inspect.signature(function).parameters if name != "self"]
    if passed != own:
        return None
    if isinstance(call.func, ast.Attribute):
        module = function.__globals__.get(getattr(call.func.value, "id", ""))
        return vars(module).get(call.func.attr) if type(module) is types.ModuleType else None
    return function.__globals__.get(getattr(call.func, "id", ""))


def set_together(module: "Any", name: str) -> "Iterator[str]":
    """The other names in `name = other`, `other = name` and `name = other = 1`."""
    for node in ast.parse(source_of(module)).body:
        sides = [*node.targets, node.value] if isinstance(node, ast.Assign) else []
        names = [side.id for side in sides if isinstance(side, ast.Name)]
        yield from (other for other in names if name in names and other != name)


def aliases(steps: "list[str]", holder: "Any", value: "Any") -> "Iterator[list[str]]":
    """Other addresses of the same thing, each as a module and its members."""
    if type(value) in (int, str) and inspect.ismodule(holder):  # equal ones are the same object
        yield from ([holder.__name__, name] for name in set_together(holder, steps[-1]))
    if value is None or type(value) in (int, bool, str) or inspect.ismodule(value):
        return
    for each in filter(lambda each: each is not None, (value, forwarded_to(value))):
        if inspect.ismodule(holder):
            yield from ([holder.__name__, name] for name, other in vars(holder).items() if other is each)
        for name, module in list(sys.modules.items()):
            if "." not in name and inspect.ismodule(module) and vars(module).get(steps[-1]) is each:
                yield [name, steps[-1]]
        yield address(each)


def namesakes(package: str, name: str) -> "Iterator[list[str]]":
    """Each module of the package that defines this name, in any case and with any underscores."""
    root = Path(root_of(package) or "")
    loose = "_?".join(map(re.escape, name.replace("_", "")))
    defines = re.compile(r"(?im)^(?:(?:async )?def |class )(%s)\b|^(%s) *(?::.*)?=" % (loose, loose))  # noqa: UP031
    for file in files_of(str(root)) if root.is_dir() else ():
        module = ".".join(file.relative_to(root.parent).with_suffix("").parts).replace(".__init__", "")
        for found in defines.finditer(os.fsdecode(file.read_bytes())) if file.suffix != ".so" else ():
            yield [module, found.group(1) or found.group(2)]
    for other, loaded in list(sys.modules.items()):  # the package may have passed on a name of one of its dependencies
        if "." not in other and "site-packages" in str(getattr(loaded, "__file__", "")) and name in vars(loaded):
            yield [other, name]


def advice_in(value: "Any") -> "list[str]":
    text = source_of(value)
    if not inspect.isfunction(value) and not 0 < text.count("\n") < _LINES_OF_A_STAND_IN:
        text = str(getattr(value, "__doc__", None) or "") + "\n\n" + source_of(getattr(value, "__init__", None))
    paragraphs = re.split(r"\n\s*\n", re.sub(r"""['"]\s*\n\s*f?['"]""", "", text))
    return [" ".join(paragraph.split())[:600] for paragraph in paragraphs if _CUES.search(paragraph)][:8]


def describe(steps: "list[str]", detail: bool) -> "dict[str, Any]":
    count = next((at for at, step in enumerate(steps) if step[0] in "({"), len(steps))
    try:
        values = follow(steps[:count])
    except Absent as absent:
        found: dict[str, Any] = {"exists": False, "missing_at": absent.at, "error": str(absent)[:600]}
        return (
            {} if count < len(steps) else dict(found, namesakes=list(namesakes(steps[0], steps[-1])) if detail else [])
        )
    except Exception as error:  # noqa: BLE001  importing a package can raise anything
        is_settled = not isinstance(error, (ImportError, AttributeError, SyntaxError, TypeError))
        return (by_source(steps) if is_settled and count == len(steps) else {}) or {"error": repr(error)[:300]}
    if count == len(steps):
        found = dict(facts(values[-1]), value=values[-1])
    else:
        found = member(values[-1], steps[-1]) if steps[count:-1] == ["()"] else {}
        # What a proxy gives may be of any package.
        found["is_foreign"] = hasattr(values[-1], "__getattr__") and len(steps) > count + 2
    value = found.pop("value", None)
    found["modules"] = sum(map(inspect.ismodule, values))
    if detail:
        shown = value if count == len(steps) else values[-1]
        found["members"] = [name for name in dir(shown) if not name.startswith("_")][:1000]
        found["same"] = [each for each in aliases(steps, values[-2:][0], value) if each][:20]
        found["advice"] = advice_in(value) if callable(value) else []
        found["deprecated"] = "deprecat" in str(getattr(value, "__doc__", "")).lower()
    return found


def answer(question: "dict[str, Any]", detail: bool) -> "dict[str, Any]":
    steps = question["steps"]
    found = describe(steps, False)  # so that what the imports themselves warn of is not counted below
    if detail:
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            describe(steps, False)
        try:
            found = describe(steps, True)
        except Exception as error:  # noqa: BLE001  a lazy object may raise as it is looked at
            found["advice"] = [repr(error)[:300]]
        found["advice"] = [*(str(each.message)[:600] for each in warned), *found.get("advice", ())]
        found["deprecated"] = bool(warned) or found.get("deprecated", False)
    if found.pop("is_foreign", False):
        return dict(found, words=question["words"])
    return dict(found, **words(steps[0], question["words"])) if question["words"] else found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    request = json.loads(sys.argv.pop())
    for number, each in enumerate(request["questions"]):
        try:
            described = answer(each, request["detail"])
        except (Exception, SystemExit) as problem:  # noqa: BLE001  a package's own code runs as it is inspected
            described = {"error": repr(problem)[:300]}
        print("\nDESCRIBED", number, json.dumps(described), flush=True)
    os._exit(0)
