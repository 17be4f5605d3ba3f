from mako.template import Template

UPSTREAM = Template("% for host in hosts:\nserver ${host};\n% endfor\n")


def upstream(hosts):
    return UPSTREAM.render(hosts=hosts).splitlines()
