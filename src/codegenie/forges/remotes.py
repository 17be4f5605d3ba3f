"""A repository at a git URL: what it holds, a scratch clone of it, and pushes that lose nobody's work."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from codegenie.config import ForgeSettings, UserConfig
from codegenie.errors import BadInput, Unavailable
from codegenie.forges import edits, hosts
from codegenie.repo import handoff
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import WITHOUT_USER_CONFIG, ToolOutput, git, try_git

TRIES = 3

_TOKEN = "CODEGENIE_FORGE_TOKEN"
_HELPER = f'!answer() {{ printf "username=x-access-token\\npassword=%s\\n" "${_TOKEN}"; }}; answer'
_STALLED = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
_TEMPORARY_FAILURE = re.compile(
    r"(?i)resolve host|connect|timed out|too slow|hung up|early EOF|error: (5\d\d|429)|RPC failed"
)


class BranchMoved(Unavailable):
    """Somebody else changed a branch while it was being pushed."""


class EmptyRepository(BadInput):
    """The repository has no commit at all."""


class Branch(msgspec.Struct, frozen=True):
    """A branch that holds a fix, in the checkout or on the remote."""

    name: str
    commit: str
    is_remote: bool


class Pushed(msgspec.Struct, frozen=True):
    url: str
    branch: str
    commit: str


class Refs(NamedTuple):
    default: str  # the default branch
    commit: str
    branches: dict[str, str]  # the commit of each branch


class Remote:
    def __init__(self, url: str, forges: Sequence[ForgeSettings]) -> None:
        self.url, self.place = url, hosts.locate(url, forges)
        self.pushes: list[Pushed] = []  # those made here, which count even if a later step fails
        self._env = {**_STALLED, "GIT_ALLOW_PROTOCOL": "http:https:ssh:git:file", "LC_ALL": "C"}
        if self.place and (token := self.place[0].token):
            # The empty helper drops the user's own, which would store the token.
            key, given = f"credential.{self.place[0].url}.helper", int(os.environ.get("GIT_CONFIG_COUNT") or 0)
            self._env |= {_TOKEN: token, "GIT_CONFIG_COUNT": str(given + 2)}
            for number, value in enumerate(("", _HELPER), given):
                self._env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}

    def refs(self) -> Refs:
        listed = self._git(Path(os.sep), "ls-remote", "--symref", "--", self.url, "HEAD", "refs/heads/*")
        pairs = [line.split("\t") for line in listed.text.splitlines()]
        head = [value.removeprefix("ref: refs/heads/") for value, name in pairs if name == "HEAD"]
        if len(head) != 2:
            if not self._git(Path(os.sep), "ls-remote", "--", self.url).data:
                raise EmptyRepository(f"{self.url} is empty; push a commit to it")
            raise BadInput(f"{self.url} has no default branch with a commit; choose one, or take it off the list")
        heads = {name.removeprefix("refs/heads/"): value for value, name in pairs if name.startswith("refs/heads/")}
        return Refs(head[0], head[1], heads)

    def clone(self, parent: Path, like: Path | None = None, shallow: bool = False, branch: str | None = None) -> Path:
        """Clones into a new folder in `parent`.

        With `like`, borrows that repository's objects, and checks out nothing.
        """
        name = re.sub(r"[^\w.-]", "-", re.split("[/:]", self.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1])
        top = parent / (name.strip(".-") or "repository")
        flags = ["--quiet", "--no-checkout", "--single-branch", "--no-tags", "--no-local", "--template="]
        if shallow:
            flags.append("--depth=1")
        if branch:
            flags.append(f"--branch={branch}")
        if like:
            flags.append(f"--reference-if-able={like}")
        self._git(parent, "clone", *flags, "--", self.url, str(top))
        if not like:
            git(top, "checkout", "--quiet", "--detach", "HEAD", env=WITHOUT_USER_CONFIG)
        return top

    def fetch(self, clone: Path, ref: str, known: str | None = None) -> str:
        """Gives the commit of a ref. If that is `known` and the clone has it, nothing is fetched."""
        if known and try_git(clone, "cat-file", "-e", f"{known}^{{commit}}").ok:
            return known
        self._git(clone, "fetch", "--quiet", "--no-tags", "--", self.url, ref)
        return git(clone, "rev-parse", "FETCH_HEAD").text

    def push(self, repo: Repo, tip: str, names: Iterator[str], refs: Refs) -> Branch:
        """Pushes `tip` to the first of the named branches that holds no person's work, unless the same change is there.

        The names must not run out. `repo` is a scratch clone, at the commit that `tip` was made from.
        """
        while True:
            name = next(names)
            if old := refs.branches.get(name, ""):
                old, base = self.fetch(repo.top, f"refs/heads/{name}"), self.fetch(repo.top, "HEAD")
                held = handoff.commits(repo.top, old, "--not", base, repo.commit)
                if not all(commit.is_ours or edits.is_plain_merge(repo.top, commit) for commit in held):
                    continue
                new = handoff.commits(repo.top, tip, "--not", repo.commit)
                if held and (held[0].tree, held[-1].parents) == (new[0].tree, new[-1].parents):
                    return Branch(name, old, True)
            return self.replace(repo.top, name, old, tip)

    def replace(self, clone: Path, name: str, old: str, tip: str) -> Branch:
        """Moves a branch, if it is still at `old`. An empty `old` stands for a branch that does not exist."""
        flags = "--quiet", "--no-follow-tags", f"--force-with-lease=refs/heads/{name}:{old}"
        try:
            self._git(clone, "push", *flags, "--", self.url, f"{tip}:refs/heads/{name}")
        except BadInput as error:
            if self.refs().branches.get(name, "") != old:
                raise BranchMoved(f"{name} of {self.url} keeps changing; run again") from error
            raise
        self.pushes.append(Pushed(self.url, name, tip))
        return Branch(name, tip, True)

    def _git(self, folder: Path, *args: str) -> ToolOutput:
        if (answer := try_git(folder, *args, env=self._env, seconds=120 if args[0] == "ls-remote" else 3600)).ok:
            return answer
        kind = Unavailable if _TEMPORARY_FAILURE.search(answer.error) else BadInput
        raise kind(f"`git {args[0]}` failed for {self.url}; check the URL and your access to it:\n{answer.error}")


def push_branch(remote: Remote, repo: Repo, task: str, branch: str) -> Branch:
    """Pushes a branch with no pull request. On the remote it may get another name."""
    tip, tries = git(repo.top, "rev-parse", f"refs/heads/{branch}").text, 0
    while True:
        refs = remote.refs()
        try:
            return remote.push(repo, tip, handoff.branch_names(task, repo.prefix, refs.branches), refs)
        except BranchMoved:
            if (tries := tries + 1) == TRIES:
                raise


def remote_of(repo: Repo, user: UserConfig) -> Remote:
    """The checkout's `origin`, or its only remote, without any credentials that its URL holds."""
    names = git(repo.top, "remote").text.split()
    if not ("origin" in names or len(names) == 1):
        raise BadInput(
            f"{repo.top} has no remote named origin to open a pull request on; add one with `git remote add`"
        )
    name = "origin" if "origin" in names else names[0]
    urls = git(repo.top, "config", "--get", f"remote.{name}.url").text, git(repo.top, "remote", "get-url", name).text
    remotes = [Remote(re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url), user.forges) for url in urls]
    return next((remote for remote in remotes if remote.place), remotes[0])
