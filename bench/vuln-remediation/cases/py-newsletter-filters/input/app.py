from jinja2 import Environment, Markup, contextfilter


@contextfilter
def money(context, amount):
    return Markup("<b>{}{:.2f}</b>").format(context["currency"], amount)


def render(text, **values):
    environment = Environment(autoescape=True)
    environment.filters["money"] = money
    return environment.from_string(text).render(values)
