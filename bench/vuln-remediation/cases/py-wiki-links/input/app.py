import mistune


class Wiki(mistune.Renderer):
    def link(self, link, title, text):
        return f'<a href="/wiki/{mistune.escape(link, quote=True)}">{text}</a>'


def render(text):
    return mistune.Markdown(renderer=Wiki())(text).strip()
