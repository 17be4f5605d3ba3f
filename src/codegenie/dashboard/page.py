"""What a page is given, and how it becomes HTML. No page reads more than a bounded number of events."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from codegenie.advisories.exploits import is_cve
from codegenie.context.task_classes import NOUNS
from codegenie.dashboard.audit import Auditor
from codegenie.ledger.events import Ledger
from codegenie.ledger.store import Store
from codegenie.scan.render import count
from codegenie.secrets.redact import redact, short

ROWS = 50
_MOST_LINES, _MOST_COLUMNS = 3000, 2000
_LINES = (("diff ", "file"), ("--- ", "meta"), ("+++ ", "meta"), ("@@", "meta"), ("+", "added"), ("-", "removed"))


class NotFound(Exception):
    pass


@dataclass(frozen=True)
class PageRequest:
    ledger: Ledger
    store: Store
    query: Mapping[str, str]
    auditor: Auditor
    bench_root: Path | None

    def number(self, name: str) -> int | None:
        """A parameter of the query, if it is a whole number that SQLite can hold."""
        text = self.query.get(name, "")
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None


def render(template: str, title: str, **values: object) -> str:
    """Makes HTML. Every value passes the redactor and is then escaped, so a repository's text stays text."""
    return _environment().get_template(f"{template}.html").render(title=title, **values)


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
    environment.globals["nouns"] = NOUNS
    environment.filters |= {"lines": _lines, "short": short, "counted": count}
    environment.filters["when"] = lambda moment: str(moment)[:16].replace("T", " ")
    environment.filters["share"] = lambda value: "unknown" if value is None else f"{value:.3f}"
    environment.filters["part"] = lambda text: quote(text, safe="")
    environment.tests["cve"] = is_cve
    environment.tests["web"] = lambda url: url.startswith(("https://", "http://"))
    return environment


def _shown(value: object) -> object:
    if isinstance(value, Markup | int | float):
        return value
    return "" if value is None else redact(str(value))


def _lines(text: str, is_diff: bool = False) -> Iterator[tuple[str, str]]:
    """A text's lines, each with its CSS class. The text is redacted whole, since a key spans lines."""
    lines = redact(text).splitlines()
    for line in lines[:_MOST_LINES]:
        kind = next((kind for start, kind in _LINES if is_diff and line.startswith(start)), "")
        yield kind, f"{line[:_MOST_COLUMNS]} ..." if len(line) > _MOST_COLUMNS else line
    if len(lines) > _MOST_LINES:
        yield "meta", f"... and {count(len(lines) - _MOST_LINES, 'more line')}"
