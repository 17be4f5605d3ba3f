import re

from jinja2 import (
    contextfilter,
    escape as html_escape,
    Markup,
)


@contextfilter
def highlight(ctx, text):
    pattern = re.escape(str(html_escape(ctx["query"])))
    return Markup(re.sub(pattern, r"<mark>\g<0></mark>", str(html_escape(text))))
