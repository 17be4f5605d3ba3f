"""Reads what a person asks `fleet find`. A question that is not understood must never read as "nobody has it"."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from codegenie.advisories.source import Advisories
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ecosystem_named
from codegenie.errors import BadInput
from codegenie.fleet.packages import PackageStore

_ID = re.compile(r"(?i)\b(?:(?:CVE|PYSEC|MAL|OSV|GO|RUSTSEC)-\d{4}-\d+|GHSA(?:-[a-z\d]{4}){3})\b")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_GROUPED = r"[\w.-]+:(?!v\d)[A-Za-z][\w.-]*"  # as Maven's are
_NAME = (
    rf"{_GROUPED}|(?:@[\w.-]+/)?[\w.-]+|[\w-]+(?:\.[\w-]+)+(?:/[\w.~-]+)+"  # the last starts with a host, as Go's do
)
_PACKAGE = re.compile(
    rf"(?:pkg:\w+/)?({_NAME})(?:\[[\w, -]*\])?\s*[@:]?\s*((?:[<>=!~^*\d]|[\[(]?[v,]?\d).*)?", re.ASCII
)
_VERSION = r"v?\d[\w.+-]*+"
_FORMS = "ask for an id such as CVE-2024-4068, or for a package such as 'braces@<3.0.3'"


class Subject(NamedTuple):
    ecosystem: str
    package: str
    specs: tuple[str, ...] = ()  # a version may meet any of them
    ids: frozenset[str] = frozenset()  # in upper case

    def has_version(self, version: str) -> bool:
        """A prerelease counts if the release that it leads to does."""
        satisfies = ecosystem_named(self.ecosystem).scheme.satisfies
        forms = version, re.split(r"[^\d.]", version)[0].rstrip(".")
        return not self.specs or any(satisfies(form, spec) for form in forms for spec in self.specs)


class Question(NamedTuple):
    subjects: list[Subject]
    ecosystems: set[str] | None  # all that it is about, also those that are not read; None if it may be any


def tidied(query: str) -> str:
    """Without what copying from a page or a chat adds."""
    query = re.sub(r"^pkg:maven/([^/]+)/([^?#]+).*", r"\1:\2", query.strip())
    query = re.sub(r"^([\w.-]+:[\w.-]+):(?:jar|pom|war|test-jar)(?::[a-z][\w-]*)?(:\d[^:]*)(:[a-z]+)?$", r"\1\2", query)
    return re.sub(r"(?i)\bCVE[ _](\d{4})[ _-]", r"CVE-\1-", _DASHES.sub("-", unquote(query))).strip(" .,;\n")


def ids_in(text: str) -> list[str]:
    return _ID.findall(text)


def package_in(text: str) -> tuple[str, str] | None:
    """The name and the versions, if the text has the form of a package."""
    parts = _PACKAGE.fullmatch(text)
    return (parts[1], parts[2] or "") if parts else None


def read_question(query: str, store: PackageStore, advisories: Advisories) -> Question:
    text = tidied(query)
    if not text.isprintable():
        raise BadInput(f"{query!r} has a control code; {_FORMS}")
    parts = _PACKAGE.fullmatch(text)
    stored = [(each, name) for each in ECOSYSTEM_NAMES for name in _spellings(each, parts[1], store)] if parts else []
    is_a_name = any(parts and parts[1] == name for _, name in stored)
    if not is_a_name and (ids := ids_in(text) or ([text] if advisories.index.knows(text) else [])):
        ecosystems = {name for id in ids for name in advisories.index.ecosystems_of(id)}
        return Question(list(_of_advisories(ids, advisories)), ecosystems)
    if parts and stored:
        subjects = [Subject(ecosystem, name, ranges(parts[2] or "", ecosystem)) for ecosystem, name in stored]
        return Question(subjects, {ecosystem for ecosystem, _ in stored})
    if not parts or re.search(r"(?i)^(CVE|GHSA|SNYK|\d{4}-\d)|-\d{4,}$", parts[1]):
        raise BadInput(f"{query!r} is no advisory or package that {advisories.origin} knows; {_FORMS}")
    advisories.warnings.append(f"No stored repository has any version of {parts[1]}; check its spelling.")
    return Question([Subject(each, ecosystem_named(each).normalise(parts[1])) for each in ECOSYSTEM_NAMES], None)


def _spellings(ecosystem: str, name: str, store: PackageStore) -> list[str]:
    rules = ecosystem_named(ecosystem)
    names = dict.fromkeys([rules.normalise(name), *rules.confusable(name)])
    in_groups = store.ending_in(ecosystem, rules.group_mark + name) if rules.group_mark else []
    return [stored for each in names for stored in store.spellings(ecosystem, each)] + in_groups


def _of_advisories(ids: list[str], advisories: Advisories) -> Iterator[Subject]:
    packages: set[tuple[str, str]] = set()
    for id in ids:
        if not ((own := advisories.index.packages_of(id)) or advisories.index.knows(id)):
            raise BadInput(
                f"{id} is not known to {advisories.origin}; check its spelling, or run `codegenie advisories sync`. "
                "Until there is an advisory, ask for the package, as in `fleet find 'braces@<3.0.3'`"
            )
        if not own:
            advisories.warnings.append(f"{id} has been withdrawn, or names no package that codegenie reads.")
        packages.update(own)
    return (Subject(*package, ids=frozenset(map(str.upper, ids))) for package in sorted(packages))


def ranges(text: str, ecosystem: str) -> tuple[str, ...]:
    """People write a range as their own manager does, and the versions of a malware notice as a list."""
    if text.startswith(("[", "(")) and ecosystem_named(ecosystem).scheme.is_range(text):
        return (text,)
    text = re.sub(r"^(\d+\.\d+\.\d+) ?- ?(\d+\.\d+\.\d+)$", r">=\1 <=\2", text)
    is_list = re.fullmatch(rf"(=*\s*{_VERSION}[\s,]*+)+", text)
    choices = re.findall(_VERSION, text) if is_list else list(filter(str.strip, text.split("||")))
    return tuple(_range(choice, ecosystem) for choice in choices if choice.strip() != "*")


def _range(text: str, ecosystem: str) -> str:
    terms = [term.strip() for term in re.findall(r"[<>=!~^]*\s*[^\s,<>=!~^]+", text)]
    series = [re.sub(r"^(\d+(\.\d+)?)$", r"\1.*", term) for term in terms]
    spellings = [" ".join(each).replace("==", "=") for each in (series, terms)]
    spellings.append(",".join(re.sub(r"^=?(?=\s*\d)", "==", term) for term in series))
    if spec := next(filter(ecosystem_named(ecosystem).scheme.is_range, spellings), None):
        return spec
    raise BadInput(f"{text!r} is no range of {ecosystem} versions; write it like '>=1.2 <1.4.1'")
