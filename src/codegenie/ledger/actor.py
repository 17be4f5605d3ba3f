"""Who is acting: a CI job or a user."""

import getpass
import os
from collections.abc import Mapping


def actor(env: Mapping[str, str]) -> str:
    try:
        return f"user:{getpass.getuser()}"
    except (KeyError, OSError):  # a container may run as a number with no name
        return f"user:{os.getuid()}"
