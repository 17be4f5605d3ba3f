"""Reads a project's test environment from the repository's own files, and runs nothing."""

from codegenie.config import RepoConfig
from codegenie.ecosystems.model import Inventory
from codegenie.environment.model import Environment
from codegenie.repo.files import Files


def describe(files: Files, inventory: Inventory, config: RepoConfig) -> Environment:
    return Environment()
