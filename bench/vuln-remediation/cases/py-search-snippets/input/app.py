import jinja2

from highlight import highlight


@jinja2.contextfunction
def summary(ctx):
    return f"{len(ctx['hits'])} for {ctx['query']}"


def results(query, hits):
    env = jinja2.Environment(autoescape=True)
    env.filters["highlight"] = highlight
    page = env.from_string("{{ summary() }}:{% for hit in hits %} {{ hit | highlight }}{% endfor %}")
    return page.render(query=query, hits=hits, summary=summary)
