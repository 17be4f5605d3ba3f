"""Brings the pull requests up to date with what a run has proved. Every step may be repeated, to the same end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codegenie.errors import Exit, Unavailable, UserError
from codegenie.forges import body, edits
from codegenie.forges.contract import Pull
from codegenie.forges.own import OwnPulls, changed_files
from codegenie.forges.remotes import TRIES, Branch, BranchMoved
from codegenie.forges.rest import Rejected
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git
from codegenie.tasks.proposals import EarlierPull, Part, Split
from codegenie.tasks.report import Action, key_of
from codegenie.tasks.request import Request

_MOST_STEPS = 100


@dataclass(frozen=True)
class Placed:
    """What became of one pull request."""

    pull: Pull
    action: Action
    keys: frozenset[str] = frozenset()  # of what it fixes now
    part: Part | None = None  # if it holds this run's changes
    commit: str | None = None  # at the tip of its branch
    counts: bool = True  # it can be merged as a fix: it is no draft, and does not conflict


@dataclass
class Publisher:
    own: OwnPulls
    request: Request
    clone: Path  # of the remote; it has the commit of each part
    split: Split
    placed: dict[int, Placed] = field(default_factory=dict)
    waiting: set[str] = field(default_factory=set)  # the keys for which there is no room
    failures: list[tuple[str, Exit]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def publish(self, tips: Sequence[str]) -> None:
        """`tips` has a commit for each part. Those with an open pull request go first, to see what room is left."""
        self.own.refresh()
        self.waiting |= self.split.waiting
        pairs = list(zip(self.split.parts, tips, strict=True))
        homes = self._homes()
        for at in sorted(homes):
            self._try(*pairs[at], homes[at])
        coming = [pair for at, pair in enumerate(pairs) if at not in homes and pair[0].redoes is None]
        needless = self._needless([part for part, _ in coming]) - set(homes.values())
        for part, tip in coming:
            if part.asked or self._count_open(needless) < self.request.user.fix.max_pull_requests:
                self._try(part, tip, None)
            else:
                self.waiting |= part.report.keys()
        for pull in (pull for pull in self.own.open if pull.number not in self.placed and self._is_in_scope(pull)):
            self._settle(pull)

    def _homes(self) -> dict[int, int]:
        """The number of each part's open pull request, by the part's place. One that has its findings will serve."""
        free = {each.number: each for each in self.request.pulls if each.is_open and each.number not in self.split.kept}
        parts, homes = dict(enumerate(self.split.parts)), {}
        for at, part in parts.items():
            if part.redoes in free:
                homes[at] = free.pop(part.redoes).number
        is_asked = bool(self.split.asked)
        free = {n: pull for n, pull in free.items() if pull.asked == is_asked and not (pull.approved or pull.held)}

        def has_findings(part: Part, pull: EarlierPull) -> bool:
            return not part.asked and not self._fixes(pull).isdisjoint(part.report.keys())

        for fits in (
            lambda part, pull: (part.topic, part.draft) == (pull.topic, pull.draft),
            lambda part, pull: part.topic == pull.topic,
            has_findings,
        ):
            for at, part in parts.items():
                numbers = [number for number, pull in free.items() if fits(part, pull)]
                if numbers and at not in homes and part.redoes is None:
                    homes[at] = free.pop(numbers[0]).number
        return homes

    def _try(self, part: Part, tip: str, home: int | None) -> None:
        for tries in range(1, TRIES + 1):
            try:
                if tries > 1:
                    self.own.refresh()
                self._place(part, tip, home)
                return
            except UserError as error:
                # Another run may just have pushed, or opened the pull request.
                is_race = isinstance(error, BranchMoved) or (isinstance(error, Rejected) and error.status in (409, 422))
                if tries == TRIES or not is_race:
                    self.failures.append((f"A pull request could not be brought up to date: {error}", error.exit_code))
                    return

    def _place(self, part: Part, tip: str, home: int | None) -> None:
        own, repo, keys = self.own, Repo(self.clone, self.own.prefix, self.request.repo.commit), part.report.keys()
        known = {each.number: each for each in self.request.pulls}
        for closed in own.closed():
            if keys & closed.keys and (closed.number not in known or known[closed.number].is_open):
                raise Unavailable(f"pull request {closed.number} was closed meanwhile; run again")
        if repo.commit != own.base_commit:  # as when one of our pull requests has been merged
            since = changed_files(repo.top, repo.commit, own.fetch_base(repo.top))
            if changed := since.intersection(map(repo.path, part.report.written)):
                where = f"{own.base} since {repo.commit[:10]}"
                raise Unavailable(f"{min(changed)} has changed on {where}; pull, and run again")
        change = edits.change_between(repo.top, repo.commit, tip)
        pull = next((pull for pull in own.open if pull.number == home), None) or self._rival(part)
        if pull is None and (twin := self._twin(part, change)):
            self.placed.setdefault(twin.number, self._holding(part, twin, "unchanged", twin.commit))
            return
        if pull is None:
            taken = {each.branch for each in own.open}
            names = (name for name in own.branch_names(part.topic) if name not in taken)
            self._open(part, own.remote.push(repo, tip, names, own.refs), change)
            return
        now = own.examined(pull, self.clone)
        if now.held or (now.approved and part.redoes != pull.number):  # since this run began
            self.placed[pull.number] = Placed(pull, "held" if now.held else "unchanged", self._fixes(now))
            return
        if part.redoes and (self._fixes(now) - keys) & self.split.undecided:
            return  # it would lose a fix for a reason that may pass
        head = own.head_of(pull, self.clone)
        if self._tree(head) != self._tree(tip) or edits.start_of(self.clone, head, repo.commit) != repo.commit:
            head = own.remote.replace(self.clone, pull.branch, head, tip).commit
        self._update(part, pull, head, change)

    def _rival(self, part: Part) -> Pull | None:
        """The pull request for this part, if another run has opened one since this one began."""
        known = {each.number for each in self.request.pulls} | self.placed.keys()
        for pull in (pull for pull in self.own.open if pull.number not in known):
            marker = body.marker_in(pull.body)
            if marker and (marker.topic, marker.asked, marker.draft) == (part.topic, part.asked, part.draft):
                return pull
        return None

    def _twin(self, part: Part, change: str) -> Pull | None:
        """An open pull request that serves as well, with this very change. The shared one does not: it may grow."""
        for each in self.placed.values():
            marker = body.marker_in(each.pull.body)
            if each.part and marker and marker.topic and (marker.change, marker.draft) == (change, part.draft):
                return each.pull
        for pull in self.own.open:
            marker = body.marker_in(pull.body)
            is_same = marker and marker.topic and (marker.change, marker.tip) == (change, pull.commit)
            if marker and is_same and marker.draft == pull.draft == part.draft:
                now = self.own.examined(pull, self.clone)
                if not (now.held or now.outdated):
                    return pull
        return None

    def _holding(self, part: Part, pull: Pull, action: Action, commit: str) -> Placed:
        return Placed(pull, action, frozenset(part.report.keys()), part, commit, counts=not part.draft)

    def _body(self, part: Part, head: str, change: str) -> str:
        steps = edits.own_commits(self.clone, head, self.request.repo.commit)[1:_MOST_STEPS]
        return body.body(self.own.task, part, body.Placing(head, change, steps), self.own.place)

    def _open(self, part: Part, branch: Branch, change: str) -> None:
        own, text = self.own, self._body(part, branch.commit, change)
        pull = own.forge.open(own.project, branch.name, own.base, body.title(part, own.place), text, part.draft)
        own.pulls.append(pull)
        self.placed[pull.number] = self._holding(part, pull, "opened", branch.commit)
        self._announce(part, pull, self.request.user.fix.labels)

    def _update(self, part: Part, pull: Pull, head: str, change: str) -> None:
        own, text = self.own, self._body(part, head, change)
        old, new = body.marker_in(pull.body), body.marker_in(text)
        assert old
        title = body.title(part, own.place) if old.title == key_of(pull.title) else None
        if (whole := body.updated(pull.body, text)) != pull.body:
            own.forge.edit(own.project, pull, whole, title)
        pull = pull._replace(body=whole, title=title or pull.title)
        if old.draft != part.draft and pull.draft != part.draft:  # otherwise a person's choice stands
            own.forge.set_draft(own.project, pull, part.draft)
            pull = pull._replace(draft=part.draft)
            self._announce(part, pull, ())
        action: Action = "unchanged" if old == new else "updated"
        self.placed[pull.number] = self._holding(part, pull, action, head)

    def _announce(self, part: Part, pull: Pull, labels: Sequence[str]) -> None:
        """A pull request stands without its labels and reviewers, for which a token may lack the right."""
        forge, project = self.own.forge, self.own.project
        owners = list(dict.fromkeys(owner for file in part.report.owners or () for owner in file.owners))
        try:
            if labels:
                forge.add_labels(project, pull, labels)
        except UserError as error:
            self.warnings.append(f"Pull request {pull.number} could not be labelled: {error}")
        try:
            is_wanted = owners and self.request.user.fix.request_review and not part.draft
            if is_wanted and (missed := forge.request_review(project, pull, owners)):
                self.warnings.append(f"Pull request {pull.number}: no review could be asked of {', '.join(missed)}.")
        except UserError as error:
            self.warnings.append(f"Pull request {pull.number}: no review could be asked for: {error}")

    def _is_in_scope(self, pull: Pull) -> bool:
        marker = body.marker_in(pull.body)
        return not self.split.asked or bool(marker and marker.asked and marker.topic == self.split.asked)

    def _needless(self, coming: Sequence[Part]) -> set[int]:
        """The open pull requests that will be withdrawn, if these parts get theirs."""
        expected = set[str]().union(*(part.report.keys() for part in coming if not part.draft))
        return {each.number for each in self.request.pulls if each.is_open and self._why_withdraw(each, expected)}

    def _count_open(self, needless: set[int]) -> int:
        markers = (body.marker_in(pull.body) for pull in self.own.open if pull.number not in needless)
        return sum(not (marker and marker.asked) for marker in markers)

    def _why_withdraw(self, pull: EarlierPull, expected: set[str]) -> str | None:
        if pull.held or pull.number in self.placed or self.request.repo.commit != self.own.base_commit:
            return None
        if pull.number in self.split.obsolete:
            return f"at {self.request.repo.commit[:10]}, this fixes nothing any more"
        needed = self._fixes(pull)
        if self.failures or pull.number in self.split.kept or not needed or needed & self.split.undecided:
            return None
        kept = (self._fixes(each) for each in self.request.pulls if each.number in self.split.kept and not each.draft)
        placed = (each.keys for each in self.placed.values() if each.counts or pull.draft)
        elsewhere = expected.union(*kept, *placed)
        if needed <= elsewhere:
            return "other pull requests now fix all that this did"
        if needed <= elsewhere | self.split.waiting:
            return "worse findings need its place; it will be proposed again when there is room"
        if pull.outdated if pull.asked else pull.start != self.request.repo.commit:
            return f"at {self.request.repo.commit[:10]} this change fails or is ruled out; the run's report says why"
        return None

    def _fixes(self, pull: EarlierPull) -> frozenset[str]:
        return self.split.fixes.get(pull.number, frozenset())

    def _settle(self, pull: Pull) -> None:
        """Withdraws an open pull request that has no part, or else leaves it as it is."""
        earlier = next((each for each in self.request.pulls if each.number == pull.number and each.is_open), None)
        if earlier is None:
            return  # another run's
        action: Action = "held" if earlier.held else "unchanged"
        counts = not (earlier.draft or pull.draft or earlier.conflicts)
        left = Placed(pull, action, self._fixes(earlier), None, self.own.refs.branches.get(pull.branch), counts)
        try:
            if (why := self._why_withdraw(earlier, set())) and (marker := body.marker_in(pull.body)):
                now = self.own.examined(pull, self.clone)
                if not now.held and now.approved == earlier.approved:
                    self.own.forge.close(self.own.project, pull, body.withdrawn(pull.body, marker, why))
                    left = Placed(pull, "withdrawn")
        except UserError as error:
            self.failures.append((f"Pull request {pull.number} could not be withdrawn: {error}", error.exit_code))
        if earlier.conflicts and left.action == "held":
            advice = "Resolve that, or tick the box in its description."
            self.warnings.append(f"Pull request {pull.number} conflicts with {self.own.base}. {advice}")
        self.placed[pull.number] = left

    def _tree(self, commit: str) -> str:
        return git(self.clone, "rev-parse", f"{commit}^{{tree}}").text
