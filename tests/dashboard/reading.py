"""Reads the pages' tables and cards as text."""

import html
import re
from urllib.parse import quote


def text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def rows(page, having=""):
    """The cells of each row that has this markup."""
    found = (row for row in re.findall(r"(?s)<tr>(.*?)</tr>", page) if having in row and "<td" in row)
    return [[text(cell) for cell in re.findall(r"(?s)<td[^>]*>(.*?)</td>", row)] for row in found]


def cards(page):
    return re.findall(r'class="card"[^>]*><b[^>]*>(.*?)</b>', page)


def address(repo):
    return "/repos/" + quote(str(getattr(repo, "repo", repo)), safe="")


def standing(page, repo):
    """A repository's findings on the default branch, those fixed on a branch, and whether something is unknown."""
    (row,) = rows(page, f'"{address(repo)}"')
    return row[1].replace(" ", ""), row[3], bool(row[4])
