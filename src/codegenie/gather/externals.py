"""The inputs of a run that are not the repository's files. A probe names those that it needs."""

import os
from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec

from codegenie import config
from codegenie.errors import Unavailable
from codegenie.gather import ages, deep
from codegenie.gather.snapshot import Snapshot, signature
from codegenie.repo.files import NOT_OWN_FOLDERS
from codegenie.sandbox import host

FileSignatures = dict[bytes, bytes]
"""Files of the user's own, outside the repository: a signature for each absolute path."""


class Externals(msgspec.Struct, frozen=True):
    today: date
    commit: str | None
    repo_config: config.RepoConfig
    advisories: tuple[tuple[bytes, ...], object]  # the paths that --advisories named, and the data's version
    ages: dict[str, ages.ReportAge]  # of each index and coverage report
    user_rules: FileSignatures
    user_conventions: FileSignatures
    docs: tuple[tuple[config.Docs, FileSignatures], ...]
    deep: deep.DeepSetup | None


def collect(
    snapshot: Snapshot,
    user: config.UserConfig,
    repo: config.RepoConfig,
    advisories: Sequence[Path],
    deep_options: deep.DeepOptions | None,
) -> Externals:
    commit = ask_git(snapshot.root, "rev-parse", "--verify", "--quiet", "HEAD") or None
    setup = deep.of(snapshot, user, deep_options, signatures_below(config.home() / "semgrep")) if deep_options else None
    return Externals(
        today=datetime.now(UTC).date(),
        commit=commit,
        repo_config=repo,
        advisories=(tuple(map(os.fsencode, advisories)), _advisory_version(advisories)),
        ages=ages.of(snapshot, commit),
        user_rules=signatures_below(config.home() / "rules"),
        user_conventions=signatures_below(config.home() / "conventions"),
        docs=tuple((source, signatures_below(source.place)) for source in user.gather.docs),
        deep=setup,
    )


def ask_git(folder: Path, *args: str, stdin: str = "") -> str:
    """Git's output, or nothing outside a repository. check-ignore refuses literal pathspecs, so they are turned off."""
    try:
        answer = host.try_git(folder, *args, env={"GIT_LITERAL_PATHSPECS": "0"}, stdin=os.fsencode(stdin))
    except Unavailable:
        return ""
    return answer.text if answer.ok else ""


def _advisory_version(paths: Sequence[Path]) -> object:
    if paths:
        return [signatures_below(path) for path in paths]
    from codegenie.advisories.index import Index, index_path

    if not index_path().exists():
        return None
    try:
        index = Index(index_path())
        coverage = index.coverage()
    except Unavailable as error:  # the probe will get the same error, and report it
        return str(error)
    index.close()  # a connection must not cross a fork
    return coverage


def signatures_below(place: Path) -> FileSignatures:
    """The signature of a file, or of each file in and below a folder. Hidden folders are passed over."""
    paths = [place]
    for parent, folders, names in os.walk(place):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in NOT_OWN_FOLDERS]
        paths += (Path(parent, name) for name in names)
    files = filter(os.path.isfile, paths)
    return {os.fsencode(path): signature("", path.stat()) for path in sorted(files)}
