"""Makes HTML. Every value passes the redactor and is then escaped, so a repository's text stays text."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from importlib.resources import files
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from codegenie.dashboard.page import Page
from codegenie.scan.render import count
from codegenie.secrets.redact import redact, short

_MOST_LINES, _MOST_COLUMNS = 3000, 2000
_LINES = (("diff ", "file"), ("--- ", "meta"), ("+++ ", "meta"), ("@@", "meta"), ("+", "added"), ("-", "removed"))


def render(page: Page) -> str:
    return _environment().get_template(f"{page.template}.html").render(title=page.title, **page.values)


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
    environment.filters |= {"lines": _lines, "when": _when, "short": short, "counted": count, "share": _share}
    environment.filters["part"] = lambda text: quote(text, safe="")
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


def _when(moment: datetime | str) -> str:
    return str(moment)[:16].replace("T", " ")


def _share(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"
