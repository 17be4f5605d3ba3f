"""Gives one trial its environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from codegenie.config import UserConfig
from codegenie.environment.model import Environment
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Access, View


@contextmanager
def furnished(view: View, environment: Environment, box: Sandbox, user: UserConfig) -> Iterator[View]:
    """The view, with the environment's variables for every job that runs in it."""
    yield replace(view, access=Access(env=environment.values(view.tree_inside, view.home_inside)))
