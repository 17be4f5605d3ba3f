"""The pull requests of one task, folder and base branch, as the forge and git show them now."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codegenie.errors import BadInput
from codegenie.forges import body, edits
from codegenie.forges.contract import Forge, Project, Pull
from codegenie.forges.remotes import Remote
from codegenie.repo import handoff
from codegenie.repo.files import Commit
from codegenie.sandbox.host import git
from codegenie.tasks.proposals import SHARED, EarlierPull
from codegenie.tasks.report import key_of

_COMMIT = re.compile(r"\A[0-9a-f]{40,64}\Z")


class OwnPulls:
    def __init__(
        self, remote: Remote, forge: Forge, project: Project, task: str, prefix: str, release: str | None = None
    ) -> None:
        """`release` is the base, if that is not the default branch."""
        self.remote, self.forge, self.project = remote, forge, project
        self.task, self.prefix, self.release = task, prefix, release
        self.refresh()

    def refresh(self) -> None:
        self.refs = self.remote.refs()
        first = next(self.branch_names(SHARED))
        last_part = re.escape(first[len("codegenie/") :].rpartition("/")[2])
        ending = rf"(-\d+|{handoff.BEFORE_TOPIC}[^/]*)?"
        every = self.forge.pulls(self.project)
        self.on_any_base = [p for p in every if re.fullmatch(rf"codegenie[/-](.+/)?{last_part}{ending}", p.branch)]
        self.pulls = [pull for pull in every if re.fullmatch(re.escape(first) + ending, pull.branch)]

    @property
    def base(self) -> str:
        return self.release or self.refs.default

    @property
    def place(self) -> str:
        """What tells these pull requests' titles from those of another base or folder."""
        return " ".join(filter(None, [self.release, self.prefix.rstrip("/")]))

    @property
    def base_commit(self) -> str | None:
        return self.refs.branches.get(self.base)

    @property
    def open(self) -> list[Pull]:
        return [pull for pull in self.pulls if pull.state == "open"]

    def branch_names(self, topic: str) -> Iterator[str]:
        """A folder adds its digest, or `api-2` would have the second name of `api`."""
        folder = self.prefix + key_of(self.prefix) if self.prefix else ""
        task = f"{self.release}/{self.task}" if self.release else self.task
        return handoff.branch_names(task, folder, self.refs.branches, topic)

    def closed(self) -> list[EarlierPull]:
        """Those that people have closed."""
        marked = ((pull, body.marker_in(pull.body)) for pull in self.pulls if pull.state == "closed")
        return [_earlier(pull, marker) for pull, marker in marked if marker and marker.keys]

    def examined(self, pull: Pull, clone: Path) -> EarlierPull:
        """An open pull request, with what people have done to it. Its commits are fetched into `clone`."""
        marker, base, head = body.marker_in(pull.body), self.fetch_base(clone), self.head_of(pull, clone)
        earlier = _earlier(pull, marker or body.Marker(body.VERSION, "", "", ""))
        if pull.base != self.base or not (start := edits.start_of(clone, head, base)):
            return replace(earlier, held=True)
        is_handed_back = body.is_handed_back(pull.body)
        held = marker is None or pull.branch not in self.refs.branches
        if marker and not (held or is_handed_back):
            bases = [base, *_COMMIT.findall(marker.base)]
            held = edits.has_persons_work(
                clone, head, bases, marker.change or self._pushed(marker, clone), marker.steps
            )
        overlaps = not changed_files(clone, start, head).isdisjoint(changed_files(clone, start, base))
        (folder := clone / self.prefix).mkdir(parents=True, exist_ok=True)
        return replace(
            earlier,
            start=start,
            held=held,
            approved=not held and self.forge.is_approved(self.project, pull),
            outdated=is_handed_back or overlaps,
            conflicts=overlaps and edits.conflicts(clone, head, base),
            sides=(Commit(folder, start), Commit(folder, head)),
        )

    def _pushed(self, marker: body.Marker, clone: Path) -> str:
        """The digest of our change, for a marker that has none. After a rebase, the forge may still have its tip."""
        if not (_COMMIT.match(marker.base) and _COMMIT.match(marker.tip)):
            return ""
        try:
            return edits.change_between(clone, marker.base, self.remote.fetch(clone, marker.tip, known=marker.tip))
        except BadInput:  # it has not, so a rebase counts as a person's work
            return ""

    def fetch_base(self, clone: Path) -> str:
        return self.remote.fetch(clone, f"refs/heads/{self.base}", known=self.base_commit)

    def head_of(self, pull: Pull, clone: Path) -> str:
        """The forge's own word for it lags behind a push."""
        if head := self.refs.branches.get(pull.branch):
            return self.remote.fetch(clone, f"refs/heads/{pull.branch}", known=head)
        return self.remote.fetch(clone, pull.ref)


def changed_files(clone: Path, start: str, end: str) -> set[str]:
    return set(git(clone, "diff-tree", "-r", "-z", "--name-only", start, end).records)


def _earlier(pull: Pull, marker: body.Marker) -> EarlierPull:
    keys, is_open = frozenset(marker.keys.split()), pull.state == "open"
    return EarlierPull(pull.number, is_open, marker.topic, keys, marker.draft, marker.asked, marker.raised)
