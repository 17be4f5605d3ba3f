from jinja2 import DictLoader, Environment, Markup, contextfunction

TEMPLATES = {"menu": "{% for page in pages %}{{ item(page) }}{% endfor %}"}


@contextfunction
def item(context, page):
    shape = "<li><b>{}</b></li>" if page == context["current"] else "<li>{}</li>"
    return Markup(shape).format(page)


def menu(pages, current):
    env = Environment(loader=DictLoader(TEMPLATES), autoescape=True)
    env.globals.update(item=item)
    return env.get_template("menu").render(pages=pages, current=current)
