import mistune as md


class Paper(md.Renderer):
    """Links cannot be followed on paper, so each becomes a numbered note."""

    def __init__(self):
        super().__init__()
        self.notes = []

    def link(self, link, title, text):
        self.notes.append(f"{title}: {link}" if title else link)
        return f"{text}<sup>{len(self.notes)}</sup>"


class Contents:
    def link(self, link, title, text):
        return f"{title}. {text} ({link})"


def printable(source):
    paper = Paper()
    return md.Markdown(paper)(source).strip(), paper.notes


def contents(chapters):
    return [Contents().link(page, number, name) for number, (name, page) in enumerate(chapters, 1)]
