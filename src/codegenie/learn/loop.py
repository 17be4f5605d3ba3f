"""One pass: build candidates, have each verified, promote those that are signed off, and watch the live ones."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import msgspec

from codegenie.config import UserConfig
from codegenie.errors import BadInput, Exit, OverBudget, Unavailable
from codegenie.eval.bench import Bench
from codegenie.learn import builder, critic, targets, verifier
from codegenie.learn.targets import PassInputs, Target
from codegenie.learn.trials import Evidence
from codegenie.learn.verifier import Verdict, VerifierJob
from codegenie.ledger import chain, episodes, switches
from codegenie.ledger.events import Event
from codegenie.ledger.iterations import iteration
from codegenie.ledger.memory import (
    REJECTED,
    EntryDraft,
    EntryRefused,
    EntryState,
    Memory,
    MemoryEntry,
    SignOffOutdated,
    digest,
)
from codegenie.ledger.switches import LearningBudget, LearningHalted
from codegenie.models import gateway
from codegenie.models.chat import Chat
from codegenie.recipes import model
from codegenie.sandbox.scratch import scratch_folder

_MOST_TRIES = 5
_TRIMMED, _FINISHED = "learn.trimmed", "learn.finished"


@dataclass(frozen=True)
class LearnRequest:
    user: UserConfig
    repos: Sequence[Path]
    advisory_paths: Sequence[Path]
    bench: Bench | None
    sandbox: str
    offline: bool

    @property
    def budget(self) -> LearningBudget:
        return LearningBudget(self.user.learn.max_day_usd, self.user.learn.max_day_verifications)


class EntryOutcome(msgspec.Struct, frozen=True):
    id: str
    kind: str
    name: str
    state: EntryState
    reason: str | None
    evidence: Sequence[Evidence] = ()


class PassSummary(msgspec.Struct, frozen=True):
    """These fields are the JSON output."""

    iteration: str
    entries: list[EntryOutcome]
    stopped: str | None
    warnings: list[str]
    exit_code: Exit


class _Trimmed(msgspec.Struct):
    to: str


class _Judgement(msgspec.Struct):
    """What a rejection or a sign-off says."""

    reason: str = ""
    basis: str = ""
    evidence: Sequence[Evidence] = ()


@contextmanager
def open_pass(memory: Memory, request: LearnRequest, say: Callable[[str], None]) -> Iterator["Pass"]:
    user = request.user
    critic.check(user)
    for name in filter(None, (user.learn.builder, user.learn.critic)):
        gateway.account(name, "live", None, user.models)
    chain.require_intact(memory.ledger)
    with scratch_folder() as scratch:
        inputs = targets.gather(request.repos, request.advisory_paths, request.bench, scratch)
        for example in inputs.examples:
            episodes.add_example(memory.ledger, example.subject, example.encode(), example.origin)
        yield Pass(memory, request, inputs, say)


class Pass:
    def __init__(self, memory: Memory, request: LearnRequest, inputs: PassInputs, say: Callable[[str], None]) -> None:
        self.memory, self.request, self.targets, self.say = memory, request, inputs.targets, say
        self._outcomes, self._warnings, self._exit_code = list[EntryOutcome](), list(inputs.warnings), Exit.DONE
        self._stopped: str | None = None

    def pending(self) -> list[str]:
        """The packages for which there is something new to do, first those with the most projects still broken."""
        unbuilt = builder.unbuilt(self.memory, None, self.request.user.learn.builder)
        subjects = {example.subject for example in unbuilt.values()}
        subjects |= {entry.subject for entry in self._waiting(None) if not self._rejection(entry)}
        subjects |= {subject for subject in self._subjects() if any(map(self._unwatched, self.memory.live(subject)))}
        return self._most_broken_first(subjects)

    def run(self, subject: str | None = None) -> PassSummary:
        """Works on every package, or on one. With one, a rejected candidate is tried again only on new evidence."""
        # An iteration that dies loses its candidates, so it ends before the first of them is verified.
        with iteration(self.memory) as run, self._until_halted():
            self._watch_and_build(run, subject)
        if not self._stopped:
            with self._until_halted():
                self._verify_waiting(run, subject)
        exit_code = Exit.STOPPED if self._stopped else self._exit_code
        return PassSummary(run, self._outcomes, self._stopped, self._warnings, exit_code)

    @contextmanager
    def _until_halted(self) -> Iterator[None]:
        try:
            yield
        except LearningHalted as error:
            self._stopped = str(error)
        except OverBudget as error:
            switches.mark_spent(self.memory.ledger, self.request.budget, str(error))
            self._stopped = str(error).replace("--max-cost-usd", "max_day_usd under [learn] in your config.toml")

    def _watch_and_build(self, run: str, subject: str | None) -> None:
        switches.check(self.memory.ledger, self.request.budget)
        for each in [subject] if subject else sorted(self._subjects()):
            for entry in self.memory.live(each):
                self._watch(run, entry, again=not subject)
        self._build(run, subject)

    def _verify_waiting(self, run: str, subject: str | None) -> None:
        """Takes the verified entries first, since any other promotion would outdate their sign-offs."""
        waiting = [entry for entry in self._waiting(subject) if not (subject and self._rejection(entry))]
        order = self._most_broken_first({entry.subject for entry in waiting})
        for entry in sorted(waiting, key=lambda entry: (not entry.signoff, order.index(entry.subject), entry.kind)):
            try:
                self._resume(run, entry)
            except (BadInput, Unavailable) as error:  # the other candidates may not need what this one lacks
                self._report(entry, f"it could not be verified: {error}")
                self._exit_code = max(self._exit_code, error.exit_code)
        if waiting:
            self.memory.ledger.append(_FINISHED, run, run, {})

    def _build(self, run: str, subject: str | None) -> None:
        user, name = self.request.user, self.request.user.learn.builder
        day = switches.day_run()
        with closing(Chat(name, day, user.learn.max_day_usd, user.models)) if name else nullcontext() as chat:
            for hash, example in builder.unbuilt(self.memory, subject, name).items():
                switches.check(self.memory.ledger, self.request.budget)
                made, asked = [], name
                try:
                    for built in builder.build(hash, example, chat):
                        if isinstance(built, str):
                            self._warnings.append(built)
                        else:
                            made += self._add(run, built)
                except Unavailable as error:
                    self._warnings.append(f"No proposal about {example.title}: {error}.")
                    asked = None
                builder.mark_built(self.memory, run, hash, builder.Built(asked, made, records_calls=True))
                if not made:
                    self._warnings.append(f"No recipe could be made from {example.origin}, for {example.title}.")

    def _add(self, run: str, draft: EntryDraft) -> list[str]:
        try:
            entry = self.memory.add(run, draft)
        except BadInput as error:
            self._warnings.append(f"A {draft.kind} for {draft.name} was not kept: {error}.")
            return []
        if entry.state == "retired":
            self._warnings.append(f"The {draft.kind} {draft.origin} is {entry.id}, which is retired for good.")
        return [entry.id]

    def _resume(self, run: str, entry: MemoryEntry) -> None:
        """Goes on from the verdict of a run that was cut short, if nothing that the verdict depends on has changed."""
        basis, rejection = self._basis(entry), self._rejection(entry)
        if rejection and not self.memory.ledger.about(_FINISHED, rejection.run):
            said = rejection.read(_Judgement)
            self.say(f"Not verifying {entry.id} again, since a run that did not finish has rejected it")
            self.memory.reject(entry.id, run, said.reason, said.evidence, basis)
            return self._rejected(run, entry, Verdict(False, said.reason, said.evidence))
        if entry.signoff and self._targets_with(entry.subject) and verifier.signed_on(self.memory, entry.id) != basis:
            self.memory.reject(entry.id, run, "the repositories or settings have changed since it was signed off")
        return self._advance(run, entry)

    def _advance(self, run: str, entry: MemoryEntry) -> None:
        """Has a candidate verified and promotes it, starting again if another process changes the live set."""
        verdict = None
        for _ in range(_MOST_TRIES):
            now, twin = self.memory.get(entry.id), self.memory.equivalent(entry.essence)
            if now is None or now.state in ("live", "retired"):
                return
            if twin:
                return self.memory.discard(entry.id, run, f"it does the same as {twin.id}, which is {twin.state}")
            try:
                if now.state == "candidate" and not (verdict := self._verify(run, now)).signed:
                    return self._rejected(run, now, verdict)
                self.memory.promote(entry.id, run, self.request.budget)
            except SignOffOutdated as error:
                self.say(f"Verifying again, since {error}")
                self.memory.reject(entry.id, run, str(error))
                continue
            except EntryRefused as error:
                if self.memory.equivalent(entry.essence) != twin or not self._is_waiting(entry):
                    continue  # another process has been quicker
                self.memory.reject(entry.id, run, str(error), basis=self._basis(entry))
            break
        self._report(entry, None, verdict)

    def _verify(self, run: str, entry: MemoryEntry) -> Verdict:
        own = self._targets_with(entry.subject)
        if own:
            switches.take_verification(self.memory.ledger, self.request.budget)
            self.say(f"Verifying {entry.id}, a {entry.kind} for {entry.name}, on {', '.join(t.name for t in own)}")
        verdict = self._ask_verifier(run, entry, own)
        if not verdict.signed:
            switches.check(self.memory.ledger, self.request.budget)
        return verdict

    def _rejected(self, run: str, entry: MemoryEntry, verdict: Verdict) -> None:
        """Reports a rejection or, if only some parts were needless, tries the rest as a candidate of its own.

        A commit often does more than the upgrade needs. The whole recipe waits for a repository that needs it.
        """
        if self._is_trimmed(entry):
            if any(each.outcome == "worse" for each in verdict.evidence):
                return self._report(entry, None, verdict)
            return self._warnings.append(f"{entry.id} still waits for a repository that needs all of it.")
        recipe = model.decode(entry.content, entry.id)
        if not (verdict.needless and entry.origin.startswith(builder.INDUCED) and isinstance(recipe, model.Recipe)):
            return self._report(entry, None, verdict)
        rest = recipe.having([part for at, part in enumerate(recipe.parts) if at not in verdict.needless])
        with iteration(self.memory) as own, self.memory.ledger.transaction():
            trimmed = self.memory.add(own, builder.draft(rest, entry.origin, entry.sources.split()))
            self.memory.ledger.append(_TRIMMED, run, entry.id, _Trimmed(trimmed.id))
        self._warnings.append(f"{trimmed.id} is {entry.id} cut down, since {verdict.reason}.")
        return self._advance(run, trimmed)

    def _is_trimmed(self, entry: MemoryEntry) -> bool:
        return any(self.memory.get(event.read(_Trimmed).to) for event in self.memory.ledger.about(_TRIMMED, entry.id))

    def _watch(self, run: str, entry: MemoryEntry, again: bool) -> None:
        """Looks for harm by a live entry, in the repositories where that has not been done."""
        if unwatched := self._unwatched(entry, again):
            switches.take_verification(self.memory.ledger, self.request.budget)
            self.say(f"Looking for harm by {entry.id}, in {', '.join(target.name for target in unwatched)}")
            verdict = self._ask_verifier(run, entry, unwatched)
            unknown = [each for each in verdict.evidence if each.outcome == "not run"]
            self._warnings += [f"{entry.id} could not be tried on {e.target}: {e.detail}" for e in unknown]
            if verdict.reason:
                self._report(entry, verdict.reason, verdict)
            if verdict.reason or unknown:
                self._exit_code = max(self._exit_code, Exit.SOMETHING_LEFT)

    def _report(self, entry: MemoryEntry, reason: str | None, verdict: Verdict | None = None) -> None:
        entry = self.memory.get(entry.id) or entry
        signed = self.memory.ledger.at(entry.signoff) if entry.signoff and not verdict else None
        evidence = verdict.evidence if verdict else signed.read(_Judgement).evidence if signed else ()
        self._outcomes.append(
            EntryOutcome(entry.id, entry.kind, entry.name, entry.state, reason or entry.reason, evidence)
        )
        if entry.state != "live":
            self._exit_code = max(self._exit_code, Exit.SOMETHING_LEFT)

    def _ask_verifier(self, run: str, entry: MemoryEntry, own: list[Target]) -> Verdict:
        sandbox, offline = self.request.sandbox, self.request.offline
        return verifier.ask(VerifierJob(entry.id, entry.hash, run, own, sandbox, offline, self._basis(entry)))

    def _subjects(self) -> set[str]:
        return set().union(*self.targets.values())

    def _targets_with(self, subject: str) -> list[Target]:
        return [target for target, subjects in self.targets.items() if subject in subjects]

    def _unwatched(self, entry: MemoryEntry, again: bool = False) -> list[Target]:
        """The targets not yet searched for harm by an entry. With `again`, also those that could not be run today."""

        def is_watched(target: Target) -> bool:
            lasting, today = verifier.watch_marks(entry.id, target.commit)
            marks = [lasting] if again else [lasting, today]
            return any(self.memory.ledger.about(verifier.WATCHED, mark) for mark in marks)

        return [each for each in self._targets_with(entry.subject) if entry.kind == "recipe" and not is_watched(each)]

    def _waiting(self, subject: str | None) -> list[MemoryEntry]:
        """The entries that wait for the gate, apart from those of an iteration that is under way elsewhere."""
        free = "state IN ('candidate', 'verified') AND iteration NOT IN (SELECT id FROM iterations)"
        return [entry for entry in self.memory.select(free) if subject in (None, entry.subject)]

    def _is_waiting(self, entry: MemoryEntry) -> bool:
        return (now := self.memory.get(entry.id)) is not None and now.state in ("candidate", "verified")

    def _basis(self, entry: MemoryEntry) -> str:
        """A digest of all that the verdict on an entry depends on."""
        live, user = [each.hash for each in self.memory.live(entry.subject)], self.request.user
        tried = sorted((each.commit, each.advisories, each.as_of or "") for each in self._targets_with(entry.subject))
        return digest(repr((entry.hash, live, tried, user.learn.critic, user.fix.model)))[:16]

    def _rejection(self, entry: MemoryEntry) -> Event | None:
        """A candidate's last rejection, if that had the same basis as it has now."""
        last = self.memory.ledger.latest(REJECTED, entry.id, 1) if entry.state == "candidate" else []
        return next((event for event in last if event.read(_Judgement).basis == self._basis(entry)), None)

    def _most_broken_first(self, subjects: set[str]) -> list[str]:
        facts = {subject: episodes.fact(episodes.recent(self.memory.ledger, subject)) for subject in subjects}
        return sorted(subjects, key=lambda subject: (-facts[subject].unrepaired, subject))
