"""The gate, in a process of its own. It is given a candidate's hash, and finds everything else out for itself."""

import os
import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

import msgspec

from codegenie import config
from codegenie.errors import BadInput, Exit, OverBudget, Unavailable, UserError
from codegenie.learn import critic, faithful
from codegenie.learn.induce import induce
from codegenie.learn.targets import Target
from codegenie.learn.trials import Evidence, Trial
from codegenie.ledger import episodes, switches
from codegenie.ledger.episodes import Episode
from codegenie.ledger.memory import EntryRefused, Memory, SignOff, digest, open_memory
from codegenie.models.chat import Chat
from codegenie.recipes import model, tripwires
from codegenie.recipes.example import Example
from codegenie.recipes.model import Content, Recipe, SymbolMove
from codegenie.sandbox.service import open_service
from codegenie.secrets.redact import redact_values

WATCHED, _VETOED, _SIGNED_ON = "learn.watched", "learn.vetoed", "learn.signed-on"

_ERRORS = {int(kind.exit_code): kind for kind in (EntryRefused, BadInput, Unavailable, OverBudget)}


class VerifierJob(msgspec.Struct, frozen=True):
    id: str
    hash: str
    run: str
    targets: Sequence[Target]
    sandbox: str
    offline: bool
    basis: str = ""  # is kept with the verdict, so that the same question need not be asked again


class Verdict(msgspec.Struct, frozen=True):
    signed: bool
    reason: str
    evidence: Sequence[Evidence] = ()
    needless: Sequence[int] = ()  # the places of the parts that it would pass without
    error: int | None = None  # an exit code, if no verdict could be reached


def ask(job: VerifierJob) -> Verdict:
    """Starts a verifier, and returns its verdict.

    For a candidate, a sign-off or a rejection is in the ledger by then. A live entry is only searched for harm.
    """
    with open_service(__name__, "the verifier") as service:
        verdict = msgspec.json.decode(service.ask(msgspec.json.encode(job)), type=Verdict)
    if verdict.error is not None:
        raise _ERRORS[verdict.error](verdict.reason)
    return verdict


def signed_on(memory: Memory, id: str) -> str | None:
    """The basis of the job in which an entry was last signed off."""
    return next((event.read(str) for event in memory.ledger.latest(_SIGNED_ON, id, 1)), None)


def watch_marks(id: str, commit: str) -> tuple[str, str]:
    """The ledger's keys for a commit that has been searched for harm, and for one that could not be run today."""
    return f"{id} {commit}", f"{id} {commit} {switches.day_run()}"


class _Verifier:
    def __init__(self, memory: Memory, job: VerifierJob, closing: ExitStack) -> None:
        self._memory, self._job, self._closing, self._user = memory, job, closing, config.load_user()
        self._live_set, entry = memory.live_set(), memory.get(job.id)
        if entry is None or digest(entry.content) != job.hash:
            raise EntryRefused(f"{job.id} {'has changed since it was written' if entry else 'is gone'}")
        self._entry, self._content = entry, model.decode(entry.content, entry.id)

    def run(self) -> Verdict:
        entry, job = self._entry, self._job
        if entry.state in ("live", "retired"):
            return self._watch()
        verdict = self._judge()
        with self._memory.ledger.transaction():
            if verdict.signed and (flaw := next(self._revived(), None)):  # retired while the tests ran
                verdict = Verdict(False, flaw, verdict.evidence)
            if verdict.signed:
                signed = SignOff(job.hash, self._live_set, verdict.reason, verdict.evidence)
                self._memory.sign_off(entry.id, job.run, signed)
                self._memory.ledger.append(_SIGNED_ON, job.run, entry.id, job.basis)
                for each in verdict.evidence:
                    self._mark_watched(each)
            else:
                self._memory.reject(entry.id, job.run, verdict.reason, verdict.evidence, job.basis)
        return verdict

    def _judge(self) -> Verdict:
        entry, content, sources = self._entry, self._content, self._sources()
        if flaw := next(self._flaws(sources), None):
            return Verdict(False, flaw)
        # A veto stands, or the critic could be asked until it agrees.
        for event in self._memory.ledger.latest(_VETOED, self._question(), 1):
            return Verdict(False, event.read(str))
        is_skill = not isinstance(content, Recipe)
        chat = self._chat(self._user.fix.model) if is_skill and self._user.fix.model else None
        trial = Trial(entry, content, sources, self._user, self._job.sandbox, self._job.offline, chat)
        results = list(map(trial.run, self._targets()))
        evidence = [result.evidence for result in results]
        outcomes = {each.outcome: each for each in reversed(evidence)}
        if foreign := [module for result in results for module in result.foreign]:
            return Verdict(False, f"it matches {min(foreign)}, which {content.package} does not provide", evidence)
        if worse := outcomes.get("worse"):
            return Verdict(False, f"it makes {worse.target} worse", evidence)
        if not (repaired := outcomes.get("repaired")):
            own = "it repairs only its own source; give another repository that the upgrade breaks"
            return Verdict(False, own if "source" in outcomes else "it repairs none of the repositories", evidence)
        needed = {each for result in results for each in result.needed}
        needless = sorted(place for place, _ in needed if (place, True) not in needed)
        if isinstance(content, Recipe) and needless:
            part = model.describe(content.parts[needless[0]])
            return Verdict(False, f"it changes more than any repository needs: {part}", evidence, needless)
        if (name := self._user.learn.critic) and (veto := critic.veto(self._chat(name), entry, evidence, sources)):
            self._memory.ledger.append(_VETOED, self._job.run, self._question(), veto)
            return Verdict(False, veto, evidence)
        unknown = sum(each.outcome == "not run" for each in evidence)
        reason = f"it repairs {repaired.target}"
        if tried := len(evidence) - unknown - 1:
            reason += f"; {tried} more tried, and none made worse"
        return Verdict(True, f"{reason}; {unknown} could not be run" if unknown else reason, evidence)

    def _targets(self) -> Iterator[Target]:
        """The job's targets, with a look at the stop switch before each."""
        for target in self._job.targets:
            switches.check(self._memory.ledger, None)
            yield target

    def _flaws(self, sources: list[Example]) -> Iterator[str]:
        """The reasons for rejecting the entry that take no test to find."""
        entry, content = self._entry, self._content
        if (entry.subject, entry.essence) != (content.subject, model.essence(content)):
            yield "it is filed under another package or essence than its own"
        yield from (f"a tripwire fired: it {what}" for what in tripwires.screen(content))
        if isinstance(content, Recipe):
            if not content.parts:
                yield "it does nothing"
            yield from self._revived()
            for source in sources:
                for path in faithful.overreach(content, source):
                    yield f"it changes what its example's author left alone, in {path} of {source.origin}"
        elif not self._user.fix.model:
            yield "a skill can be tried only with a model; set `model` under [fix] in your config.toml"
        if not self._job.targets:
            yield f"no repository to try it on has {content.package}; give one with --repo"

    def _question(self) -> str:
        """A digest of what the critic is asked, which is the same for entries that do the same."""
        commits = sorted(target.commit for target in self._job.targets)
        return digest(repr((self._entry.essence, self._user.learn.critic, commits)))

    def _revived(self) -> Iterator[str]:
        """A flaw for each retired recipe whose work this entry would bring back."""
        for retired in self._memory.select("state = 'retired' AND subject = ?", self._content.subject):
            if (parts := _certain(model.decode(retired.content, retired.id))) and parts <= _certain(self._content):
                yield f"it does all that {retired.id} did, which is retired"

    def _mark_watched(self, evidence: Evidence) -> None:
        lasting, today = watch_marks(self._entry.id, evidence.commit)
        self._memory.ledger.append(WATCHED, self._job.run, today if evidence.outcome == "not run" else lasting, {})

    def _sources(self) -> list[Example]:
        """The examples that the entry may have come from: any, if it names none. The builder's list only adds."""
        stored = episodes.examples(self._memory.ledger, self._content.subject)
        found = {hash: Example.decode(text, hash) for hash, text in stored.items()}
        named, own = found.keys() & self._entry.sources.split(), _certain(self._content)

        def gives_it(example: Example) -> bool:
            recipe = induce(example).recipe
            return example.made_by == "person" and recipe is not None and bool(own) and own <= _certain(recipe)

        return [example for hash, example in found.items() if not named or hash in named or gives_it(example)]

    def _watch(self) -> Verdict:
        entry, job = self._entry, self._job
        trial, evidence = Trial(entry, self._content, [], self._user, job.sandbox, job.offline, None), []
        for target in self._targets():
            _, result = trial.look_for_harm(target)
            evidence.append(result.evidence)
            with self._memory.ledger.transaction():
                self._mark_watched(result.evidence)
                if result.harm:
                    project, (_, old, new), _ = result.harm
                    episodes.record(self._memory, entry.subject, Episode(project, old, new, False, harmed=(entry.id,)))
        broken = next((each for each in evidence if each.outcome == "worse"), None)
        return Verdict(False, f"its edits break {broken.target}" if broken else "", evidence)

    def _chat(self, name: str) -> Chat:
        chat = Chat(name, switches.day_run(), self._user.learn.max_day_usd, self._user.models)
        return self._closing.enter_context(closing(chat))


def _certain(content: Content) -> set[str]:
    """The essence of each part of a recipe that is not a guess."""
    parts = content.parts if isinstance(content, Recipe) else []
    return {model.part_essence(part) for part in parts if not (isinstance(part, SymbolMove) and part.guess)}


def _serve(job: VerifierJob) -> Verdict:
    try:
        with open_memory() as memory, ExitStack() as stack:
            return _Verifier(memory, job, stack).run()
    except switches.LearningHalted as error:
        return Verdict(False, str(error))
    except UserError as error:
        return Verdict(False, str(error), error=int(error.exit_code))
    except OSError as error:
        return Verdict(False, f"{error}; check the disk and its permissions", error=int(Exit.UNAVAILABLE))


def main() -> None:
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in open(sys.stdin.fileno(), "rb", closefd=False):  # noqa: SIM115
            lines.put(line)
        os._exit(1)  # the process that asked has died

    threading.Thread(target=listen, daemon=True).start()
    while True:
        verdict = _serve(msgspec.json.decode(lines.get(), type=VerifierJob))
        sys.stdout.buffer.write(msgspec.json.encode(redact_values(msgspec.to_builtins(verdict))) + b"\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
