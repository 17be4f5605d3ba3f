"""Keeps a service's time zone, and the data that Python needs for any zone. Node has its own."""

import re

from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.survey import ZONEINFO

_OFFICIAL_PYTHON = re.compile(r"(?:(?:.*/)?library/|docker\.io/)?python(?:[:@][^$]*)?|.*/astral-sh/uv:[^$]*python[^$]*")


def must_be_carried(plan: Plan) -> bool:
    """Whether the target lacks the data, and the old image may have had it. A package may have brought it along."""
    if plan.runtime != "python" or plan.target.zoneinfo:
        return False
    base = plan.survey.base
    return base is None or ZONEINFO in base.files or any(stage.packages for stage in plan.file.shipped)


def image_with_data(plan: Plan) -> str | None:
    """The old base, if it is known to have the data. To copy it from there, a build needs no package mirror."""
    name, base = plan.file.shipped[0].base, plan.survey.base
    has_them = ZONEINFO in base.files if base else _OFFICIAL_PYTHON.fullmatch(name)
    return name if has_them else None


def set_by_the_build(plan: Plan) -> str | None:
    """The zone that the build makes the system's, unless TZ names one."""
    file, expand = plan.file, plan.service.expand
    if any(each.name == "TZ" for each in file.final.environment):
        return None
    commands = " ".join(expand(word) for _, words in file.commands(file.shipped) for word in words)
    if linked := re.search(r"/zoneinfo/([\w/+-]+) /etc/localtime", commands):
        return linked[1]
    scripts = " ".join(step.script for step in file.steps(file.shipped, "RUN"))
    written = re.search(r"echo (\S+)\s*(?:>|\|\s*tee)\s*/etc/timezone.*dpkg-reconfigure", scripts, re.S)
    return expand(written[1]) if written and "$" not in expand(written[1]) else None
