"""Gives one trial its environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from codegenie.ecosystems.conda import Channel
from codegenie.environment.model import Environment
from codegenie.environment.services.running import running
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import View


@contextmanager
def furnished(view: View, environment: Environment, box: Sandbox, grants: Grants, channel: Channel) -> Iterator[View]:
    """The view, with the environment's variables and services for every job that runs in it."""
    with running(environment.services, box, channel, grants.routes) as access:
        variables = access.env | environment.values(view.tree_inside, view.home_inside)
        yield replace(view, access=replace(access, env=variables))
