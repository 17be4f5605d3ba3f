"""What a page is given, and how it becomes HTML."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from codegenie.advisories.exploits import is_cve
from codegenie.advisories.source import ago
from codegenie.context.task_classes import NOUNS
from codegenie.dashboard.audit import Auditor
from codegenie.dashboard.overview import Overview
from codegenie.dashboard.watch import Watch
from codegenie.fleet.state import standing_of
from codegenie.ledger.events import Ledger
from codegenie.ledger.store import Store
from codegenie.scan.render import count, exploitation, repositories
from codegenie.secrets.redact import redact, redact_values, short

ROWS = 50
_MOST_LINES, _MOST_COLUMNS = 3000, 2000
_LINES = (("diff ", "file"), ("--- ", "meta"), ("+++ ", "meta"), ("@@", "meta"), ("+", "added"), ("-", "removed"))
# In a diff, these could disguise code. Git ends no line at the first three, so what follows would pass for a line of
# another kind, and the redactor drops all of an escape sequence. One that only sets a colour can hold no code.
_DISGUISE = re.compile(r"[\u2028\u2029]|\r(?!\n)|\x1b(?!\[[\d;]*m)")

Row = TypeVar("Row")


class NotFound(Exception):
    pass


@dataclass(frozen=True)
class Rows(Generic[Row]):
    """The part of a table that a page shows, with the addresses of the parts before and after it."""

    shown: Sequence[Row]
    start: int
    total: int
    previous: str | None
    next: str | None


@dataclass(frozen=True)
class PageRequest:
    ledger: Ledger
    store: Store
    query: Mapping[str, str]
    auditor: Auditor
    watch: Watch
    bench_root: Path | None = None
    path: str = "/"

    @cached_property
    def _latest(self) -> tuple[Overview, bool]:
        return self.watch.latest(self.ledger)

    @property
    def overview(self) -> Overview:
        return self._latest[0]

    @property
    def is_up_to_date(self) -> bool:
        return self._latest[1]

    def number(self, name: str) -> int | None:
        """A parameter of the query, if it is a whole number that SQLite can hold."""
        text = self.query.get(name, "")
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None

    def choice(self, name: str, choices: Collection[str]) -> str:
        if (chosen := self.query.get(name, "")) not in choices:
            raise NotFound(f"There is no such page: {name} may be {', '.join(filter(None, choices))}, or empty.")
        return chosen

    def rows(self, all: Sequence[Row], size: int | None = None, name: str = "from", anchor: str = "") -> Rows[Row]:
        """The parameter `name` says how many rows come before those that are shown."""
        size = size or ROWS
        start = min(self.number(name) or 0, max(len(all) - 1, 0) // size * size)

        def address(at: int) -> str:
            return f"{link(self.path, **{**self.query, name: at})}#{anchor or name}"

        previous = address(max(start - size, 0)) if start else None
        following = address(start + size) if start + size < len(all) else None
        return Rows(all[start : start + size], start, len(all), previous, following)

    def render(self, template: str, title: str, **values: object) -> str:
        return render(template, title, self.auditor, request=self, query=self.query, **values)


def render(template: str, title: str, auditor: Auditor, **values: object) -> str:
    """Makes HTML. Every value passes the redactor and is then escaped, so a repository's text stays text."""
    return _environment().get_template(f"{template}.html").render(title=title, audit=auditor.latest(), **values)


def link(path: str, /, **parameters: object) -> str:
    """An address without its empty parameters. They are redacted first, since the redactor knows no encoded text."""
    query = urlencode({name: redact_values(value) for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


def style() -> str:
    return files(__package__).joinpath("templates/style.css").read_text()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"nouns": NOUNS, "link": link, "standing_of": standing_of, "exploitation": exploitation}
    environment.filters |= {"ago": ago, "repositories": repositories, "number": "{:,}".format}
    environment.filters |= {"lines": _lines, "short": short, "counted": count}
    environment.filters["when"] = lambda moment: str(moment)[:16].replace("T", " ")
    environment.filters["share"] = lambda value: "unknown" if value is None else f"{value:.3f}"
    environment.filters["part"] = lambda text: quote(redact_values(text), safe="")
    environment.tests["cve"] = is_cve
    environment.tests["web"] = lambda url: url.startswith(("https://", "http://"))
    return environment


def _shown(value: object) -> object:
    if isinstance(value, Markup | int | float):
        return value
    return "" if value is None else redact_values(str(value))


def _lines(text: str, is_diff: bool = False) -> Iterator[tuple[str, str]]:
    """A text's lines, each with its CSS class. The text is redacted whole, since a key spans lines.

    What is too long loses its middle, since the cause of a failure is mostly at the end of a log.
    """
    if is_diff:
        text = _DISGUISE.sub("\ufffd", text)
    lines = redact(text).splitlines()
    left_out, half = len(lines) - _MOST_LINES, _MOST_LINES // 2
    for number, line in enumerate([*lines[:half], *lines[-half:]] if left_out > 0 else lines):
        if number == half and left_out > 0:
            yield "cut", f"... {count(left_out, 'line')} left out ..."
        kind = next((kind for start, kind in _LINES if is_diff and line.startswith(start)), "")
        if len(line) > _MOST_COLUMNS:
            note = f"... {count(len(line) - _MOST_COLUMNS, 'character')} left out ..."
            line = f"{line[: _MOST_COLUMNS // 2]} {note} {line[-_MOST_COLUMNS // 2 :]}"
        yield kind, line
