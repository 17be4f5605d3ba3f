"""What recipes and learned skills hold, and the file that they are exported as."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import msgspec

from codegenie.ecosystems.supported import EcosystemName, ecosystem_named, subject_of
from codegenie.errors import BadInput
from codegenie.recipes import syntax
from codegenie.recipes.languages import Language, language_for
from codegenie.recipes.symbols import FORM, Symbol
from codegenie.text.textfile import TextFile

VERSION = 1
VARIABLE = re.compile(r"\$(?:\$\$)?([A-Z][A-Z0-9_]*)")

SymbolText = Annotated[str, msgspec.Meta(pattern=FORM, max_length=300)]
Code = Annotated[str, msgspec.Meta(min_length=1, max_length=2000)]
Key = Annotated[str, msgspec.Meta(pattern=r"\A[\w$-]+(\.[\w$-]+)*\Z", max_length=200)]
Position = Annotated[int, msgspec.Meta(ge=0, le=20)]
Name = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z_$][\w$]*\Z", max_length=100)]
Word = Annotated[str, msgspec.Meta(pattern=r"\A[\w@./+!~-]+\Z", max_length=214)]
CallShape = tuple[Literal[syntax.ValueKind, "unknown"], ...]
"""The kind of each positional argument of a call."""
Calls = Annotated[tuple[CallShape, ...], msgspec.Meta(max_length=100)]


class _Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class SymbolMove(_Part, frozen=True):
    old: SymbolText
    new: SymbolText
    guess: bool = False  # it applies only where the new release lacks `old` and has `new`
    calls: Calls = ()  # while `old` may still work, only such calls of it are changed

    def __post_init__(self) -> None:
        if (stars := self.old.count("*")) != self.new.count("*") or stars > (1 if self.guess else 0):
            raise ValueError("a move with `*` has it once on each side, and `guess: true`")
        old, new = Symbol.parse(self.old), Symbol.parse(self.new)
        if old.static != new.static:
            raise ValueError("a move cannot lead between a call's result and an import; write a rule")


class OptionChange(_Part, frozen=True):
    """Renames, removes or adds a keyword argument or a key of an options object. A dotted name is nested."""

    of: SymbolText
    old: Key | None = None
    new: Key | None = None
    when: Code | None = None  # the old value
    value: Code | None = None  # the new one, in which $VALUE is the old
    argument: Position | None = None  # the object's place; None for keywords
    after: Position | None = None  # a call with more positional arguments may already give the option
    uses: dict[str, SymbolText] = {}
    kinds: tuple[syntax.ValueKind, ...] = ()  # what the old value must be

    def __post_init__(self) -> None:
        if not (self.old or (self.new and self.value)):
            raise ValueError("an option needs `old`, or both `new` and `value`")
        _check_variables(self.value or "", {*self.uses, "VALUE"} if self.old else set(self.uses))


class PatternRule(_Part, frozen=True):
    match: Code  # an ast-grep pattern
    fix: Code
    bind: dict[str, SymbolText]  # what these variables must stand for
    equals: dict[str, Code] = {}
    uses: dict[str, SymbolText] = {}  # variables of `fix` that are imported as needed
    kinds: dict[str, syntax.ValueKind] = {}  # what these must be, where that can be seen
    calls: Calls = ()  # while the function may still work, only such calls of it are changed

    def __post_init__(self) -> None:
        found = set(VARIABLE.findall(self.match))
        if not self.bind or not found >= {*self.bind, *self.equals, *self.kinds}:
            problem = "`bind` must tie a variable to the package; it, `equals` and `kinds` name those of `match`"
            raise ValueError(problem)
        _check_variables(self.fix, found | self.uses.keys())


class Parameter(_Part, frozen=True):
    name: Name
    was: Position | None = None  # its old place, not counting `self`
    default: Code | None = None


class OverrideChange(_Part, frozen=True):
    """Changes a method that a subclass defines and the package calls."""

    of: SymbolText
    name: Name | None = None
    takes: Position | None = None  # how many parameters it had, if they change
    parameters: Annotated[tuple[Parameter, ...], msgspec.Meta(max_length=20)] = ()

    def __post_init__(self) -> None:
        if any(each.was is not None and each.was >= (self.takes or 0) for each in self.parameters):
            raise ValueError("`was` must be less than `takes`")


RecipePart = SymbolMove | OptionChange | PatternRule | OverrideChange


def _check_variables(code: str, known: set[str]) -> None:
    if unknown := set(VARIABLE.findall(code)) - known:
        raise ValueError(f"nothing gives ${min(unknown)} a value")


class _Knowledge(_Part, frozen=True, tag_field="kind", rename={"old": "from", "new": "to"}):
    ecosystem: EcosystemName
    package: Word
    old: Word
    new: Word

    def __post_init__(self) -> None:
        scheme = ecosystem_named(self.ecosystem).scheme
        if None in (scheme.parse(self.old), scheme.parse(self.new)) or scheme.key(self.old) >= scheme.key(self.new):
            raise ValueError("`from` and `to` must be versions, the lower one first")

    @property
    def language(self) -> Language:
        return language_for(self.ecosystem)

    @property
    def subject(self) -> str:
        return subject_of(self.ecosystem, self.package)

    @property
    def title(self) -> str:
        return f"{self.package} {self.old} -> {self.new}"

    def spans(self, old: str, new: str) -> bool:
        """Whether an upgrade may meet the change, which lies somewhere between this entry's two versions."""
        key = ecosystem_named(self.ecosystem).scheme.key
        return bool(key(old) < key(self.new) and key(new) > key(self.old))

    def is_crossed(self, old: str, new: str) -> bool:
        """Whether an upgrade is all but sure to meet the change. Between two majors, it came with one of them."""
        scheme = ecosystem_named(self.ecosystem).scheme
        place = scheme.key if scheme.line(self.old) == scheme.line(self.new) else scheme.line
        return bool(place(old) <= place(self.old) and place(new) >= place(self.new))


class Recipe(_Knowledge, frozen=True, tag="recipe"):
    moves: Annotated[tuple[SymbolMove, ...], msgspec.Meta(max_length=500)] = ()
    options: Annotated[tuple[OptionChange, ...], msgspec.Meta(max_length=200)] = ()
    rules: Annotated[tuple[PatternRule, ...], msgspec.Meta(max_length=200)] = ()
    overrides: Annotated[tuple[OverrideChange, ...], msgspec.Meta(max_length=200)] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        root = syntax.parse("", self.language.name)
        for rule in self.rules:
            try:
                if not VARIABLE.fullmatch(rule.match):
                    root.find(pattern=rule.match)
            except Exception as error:  # ast-grep raises no narrower kind
                raise ValueError(f"ast-grep cannot read the pattern {rule.match!r}") from error

    @property
    def parts(self) -> list[RecipePart]:
        return [*self.moves, *self.options, *self.rules, *self.overrides]

    def having(self, parts: Sequence[RecipePart]) -> "Recipe":
        kinds = {"moves": SymbolMove, "options": OptionChange, "rules": PatternRule, "overrides": OverrideChange}
        lists = {name: tuple(part for part in parts if isinstance(part, kind)) for name, kind in kinds.items()}
        return msgspec.structs.replace(self, **lists)

    def bound(self) -> Iterator[Symbol]:
        """Every symbol that the recipe matches."""
        texts = [move.old for move in self.moves] + [o.of for o in self.options] + [o.of for o in self.overrides]
        return map(Symbol.parse, texts + [text for rule in self.rules for text in rule.bind.values()])


class Skill(_Knowledge, frozen=True, tag="skill"):
    """Advice for a model that repairs this upgrade."""

    text: Annotated[str, msgspec.Meta(min_length=1, max_length=4000)]


Content = Recipe | Skill


def describe(part: RecipePart) -> str:
    if isinstance(part, SymbolMove):
        guess = " (a guess)" if part.guess else ""
        return f"{part.old} -> {part.new}{guess}"
    if isinstance(part, OptionChange):
        sides = (part.old, part.when), (part.new, part.value)
        old, new = (f"{key}: {value}" if key and value else key or "(none)" for key, value in sides)
        return f"{part.of}: the option {old} -> {new}"
    if isinstance(part, OverrideChange):
        return f"overrides of {part.of} -> {part.name}" if part.name else f"overrides of {part.of}"
    known = part.bind | part.equals | part.uses
    return VARIABLE.sub(lambda found: known.get(found[1], found[0]), f"{part.match} -> {part.fix}")


def encode(content: Content) -> str:
    return msgspec.json.encode({"version": VERSION, **msgspec.to_builtins(content)}, order="sorted").decode()


def decode(text: str, name: str) -> Content:
    try:
        return convert(msgspec.json.decode(text), name)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{name} is damaged ({error}); run `codegenie ledger verify`") from error


def part_essence(part: RecipePart) -> str:
    """A key that two parts share if they make the same edit, whichever arguments their examples showed."""
    if isinstance(part, SymbolMove | PatternRule):
        return _normalised(msgspec.structs.replace(part, calls=()))
    if isinstance(part, OptionChange):
        return _normalised(msgspec.structs.replace(part, kinds=()))
    return _normalised(part)


def _normalised(part: RecipePart) -> str:
    fields = msgspec.to_builtins(part, order="sorted")
    return str([(name, syntax.plain(str(value))) for name, value in fields.items()])


def essence(content: Content) -> str:
    """A hash that two entries share if they do the same to a package, whatever their order, spacing and versions."""
    if isinstance(content, Skill):
        items = [" ".join(content.text.casefold().split())]
    else:
        items = list(map(_normalised, content.parts))
    return hashlib.sha256("\0".join([content.subject, *sorted(set(items))]).encode()).hexdigest()


def convert(data: object, name: str) -> Content:
    if not isinstance(data, dict) or "version" not in data:
        raise BadInput(f"{name} is not a recipe or skill, which starts with `version: {VERSION}`; see docs/learn.md")
    if str(data["version"]) != str(VERSION):
        raise BadInput(f"{name} has version {data['version']} and this codegenie reads {VERSION}; upgrade codegenie")
    try:
        found: Content = msgspec.convert({k: v for k, v in data.items() if k != "version"}, Content, strict=False)
        encode(found)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInput(f"{name}: {error}; correct it (docs/learn.md has the format)") from error
    return found


def load(file: TextFile) -> Content:
    from codegenie.text import yamltext

    return convert(yamltext.load_only(file), file.name)


def dump(content: Content) -> str:
    import yaml

    data = msgspec.json.decode(msgspec.json.encode(content))
    return yaml.safe_dump({"version": VERSION, **data}, sort_keys=False, allow_unicode=True, width=110)
