from jinja2 import Environment, Markup, contextfilter, contextfunction, escape


@contextfilter
def badge(context, status):
    return Markup(f'<span class="{context["theme"]}">{escape(status)}</span>')


@contextfunction
def site_name(context):
    return context.get("site", "Status")


def render(source, **values):
    environment = Environment(autoescape=True)
    environment.filters["badge"] = badge
    environment.globals["site_name"] = site_name
    return environment.from_string(source).render(values)
