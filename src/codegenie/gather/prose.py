"""Front matter and headings of Markdown, reStructuredText and AsciiDoc."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from codegenie.errors import BadInput
from codegenie.gather.source import MAX_PARSED_BYTES, SourceText
from codegenie.secrets.redact import short
from codegenie.text.textfile import TextFile

SUFFIXES = ("md", "mdx", "mdc", "markdown", "rst", "adoc", "txt")
ANY_NAME = f"*.{{{','.join(SUFFIXES)}}}"
_MOST_HEADINGS = 40


class Heading(NamedTuple):
    line: int
    title: str
    body: int  # the first line after the heading and its underline


class Prose:
    """A document's lines. Its errors begin with "it", for the caller to put the file's name before."""

    def __init__(self, source: SourceText) -> None:
        if source.binary:
            raise BadInput("it is not text; save it as UTF-8")
        if len(source.raw) > MAX_PARSED_BYTES:
            raise BadInput(f"it is over {MAX_PARSED_BYTES >> 20} MB, so it is not read; split it")
        self.lines, self._language = source.text.removesuffix("\n").split("\n"), source.language
        opened = self.lines[0].rstrip() == "---" and self._language != "reStructuredText"
        ends = (n for n, line in enumerate(self.lines if opened else (), 1) if n > 1 and line.rstrip() == "---")
        self.start = next(ends, 0)
        """How many lines the front matter takes."""

    def front_matter(self) -> dict[str, Any]:
        from codegenie.text import yamltext

        text = "\n".join(["", *self.lines[1 : self.start - 1], ""]) if self.start else ""
        return yamltext.load(TextFile("its front matter", text))

    def field(self, key: str) -> str:
        """A one-line field of the front matter, even if that is not valid YAML, as many tools allow."""
        pairs = (line.partition(":") for line in self.lines[: self.start])
        return next((value.strip().strip("\"'") for name, _, value in pairs if name.lower() == key), "")

    def outside_code(self) -> Iterator[tuple[int, str]]:
        """Each line after the front matter, with its number. Those of fenced code and of comments are blank."""
        fences = {"reStructuredText": "(?!)", "AsciiDoc": r"(-{4,}|`{3})"}
        opening, fence = re.compile(fences.get(self._language, r"\s*(`{3,}(?=[^`]*$)|~{3,})")), ""
        comment = False
        for number, line in enumerate(self.lines[self.start :], self.start + 1):
            if fence:
                fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
            elif comment or line.startswith("<!--"):
                comment = "-->" not in line
            elif found := opening.match(line):
                fence = found[1]
            else:
                yield number, line.rstrip()
                continue
            yield number, ""

    def headings(self) -> list[Heading]:
        rest = self._language == "reStructuredText"
        marked = re.compile({"reStructuredText": "(?!)", "AsciiDoc": "={1,6} "}.get(self._language, r" {0,3}#{1,6}\s"))
        underlines = "=-~^\"'`*+#:._" if rest else "=-"
        found, before, last = [], "", ""
        for number, line in self.outside_code():
            if mark := marked.match(line):
                title = line[mark.end() :]
                title = title.rstrip("#") if title.rstrip("#").endswith(" ") else title
                found.append(Heading(number, short(title.strip()), number + 1))
                line = ""
            elif len(line) > 2 and line[0] in underlines and not line.strip(line[0]):
                if last and not before and not last.startswith(("- ", "* ", "|", ">")):
                    found.append(Heading(number - 1, short(last.strip()), number + 1))
                line = ""
            before, last = last, line
        return found

    def title(self) -> str:
        return short(self.field("title")) or next((heading.title for heading in self.headings()), "")

    def outline(self) -> tuple[str, ...]:
        return tuple(heading.title for heading in self.headings()[:_MOST_HEADINGS])
