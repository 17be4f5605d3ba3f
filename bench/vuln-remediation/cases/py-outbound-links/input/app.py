import mistune


class Outbound(mistune.Renderer):
    def link(self, link, title, text):
        target = ' target="_blank"' if link.startswith("https:") else ""
        return f'<a href="{mistune.escape(link, quote=True)}"{target}>{text}</a>'


markdown = mistune.Markdown(renderer=Outbound())


def to_html(source):
    return markdown(source).strip()
