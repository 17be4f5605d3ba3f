"""The CI systems whose jobs are read, and their files."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from codegenie.environment.ci import circleci, github, gitlab, travis
from codegenie.environment.ci.job import Job
from codegenie.repo.files import Files

Reader = Callable[[Files, str], Iterator[Job]]

# A repository that has several has usually moved from a later one to an earlier.
_SYSTEMS: dict[str, Reader] = {
    r"\.github/workflows/[^/]+\.ya?ml": github.jobs,
    r"\.gitlab-ci\.ya?ml": gitlab.jobs,
    r"\.circleci/config\.ya?ml": circleci.jobs,
    r"\.travis\.ya?ml": travis.jobs,
}


class Pipeline(NamedTuple):
    rank: int  # of its system, the likeliest to be in use first
    path: str
    read_jobs: Reader  # raises BadInput


def pipelines(files: Files) -> Iterator[Pipeline]:
    for rank, (pattern, read_jobs) in enumerate(_SYSTEMS.items()):
        paths = sorted(filter(re.compile(pattern).fullmatch, files.paths))
        files.read_many(paths, 1 << 20)  # a commit gives them in one go, and keeps them
        yield from (Pipeline(rank, path, read_jobs) for path in paths)
