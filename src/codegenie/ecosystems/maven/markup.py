"""Reads XML as leniently as Maven does, and remembers where each element is written."""

import html
import re
from dataclasses import dataclass, field
from xml.parsers import expat

from codegenie.text import textfile
from codegenie.text.textfile import TextFile

_MOST_ELEMENTS = 500_000
# Maven knows HTML's entities, which old POMs have in people's names, and expands none that a file declares.
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)\w+;")
_DECLARATION = re.compile(r"<\?xml\s[^>]*>")
_TAG = re.compile(r"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")


@dataclass(slots=True, eq=False)
class Element:
    tag: str
    line: int
    start: int  # of its opening tag
    close: int = 0  # the start of its closing tag, or the end of `<tag/>`
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    def find(self, *tags: str) -> "Element | None":
        if not tags:
            return self
        return next((child.find(*tags[1:]) for child in self.children if child.tag == tags[0]), None)

    def value(self, *tags: str) -> str:
        return found.text if (found := self.find(*tags)) else ""

    def within(self, *tags: str) -> list["Element"]:
        return found.children if (found := self.find(*tags)) else []

    def opened(self, source: str) -> int:
        """The end of its opening tag."""
        tag = _TAG.match(source, self.start)
        assert tag, "the parser has read this tag"
        return tag.end()


def parse(file: TextFile) -> Element:
    """Raises BadInput."""
    source = file.readable
    if source.count("<") > 2 * _MOST_ELEMENTS:
        raise file.too_many_values()
    file.check_merged()
    masked = _ENTITY.sub(lambda found: "?" * len(found[0]), source)
    masked = _DECLARATION.sub(lambda found: re.sub(r"\S", " ", found[0]), masked, count=1)
    parser = expat.ParserCreate("us-ascii")
    parser.buffer_text = True
    opened = [Element("", 1, 0)]

    def start(tag: str, attributes: object) -> None:
        if len(opened) > textfile.MAX_DEPTH:
            raise file.too_deep()
        opened[-1].children.append(element := Element(tag, parser.CurrentLineNumber, parser.CurrentByteIndex))
        opened.append(element)

    def end(tag: str) -> None:
        element = opened.pop()
        element.close, element.text = parser.CurrentByteIndex, element.text.strip()
        if "?" in element.text and not element.children:
            written = source[element.opened(source) : element.close]
            element.text = html.unescape(re.sub(r"(?s)<!--.*?-->|<!\[CDATA\[|\]\]>", "", written)).strip()

    def text(data: str) -> None:
        if not opened[-1].children:
            opened[-1].text += data

    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
    try:
        # With one byte for each character, the parser's positions are those of the text.
        parser.Parse(masked.encode("ascii", "replace"), True)
    except expat.ExpatError as error:
        raise file.syntax_error("XML", error) from error
    return opened[0].children[0]
