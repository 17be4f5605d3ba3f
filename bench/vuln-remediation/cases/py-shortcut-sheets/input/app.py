from mistune import Markdown, Renderer

import terminal


class Keys(Renderer):
    def codespan(self, text):
        return "+".join(f"<kbd>{key}</kbd>" for key in text.split("+"))


def sheet(source, keys=True):
    renderer = Keys(escape=True) if keys else Renderer(escape=True)
    return Markdown(renderer=renderer)(source).strip()


def plain(source):
    return terminal.Renderer().render(source)
