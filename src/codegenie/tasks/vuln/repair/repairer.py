"""Goes back over the upgrades that broke a project, and tries to repair each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.project import Tree
from codegenie.ecosystems.supported import subject_of
from codegenie.errors import OverBudget, Unavailable
from codegenie.proof import gates
from codegenie.proof.gates import Failure
from codegenie.recipes import model
from codegenie.recipes.apply import files_using
from codegenie.recipes.example import Example, before_and_after
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import ask_python
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.vuln.moves import Move, Reason
from codegenie.tasks.vuln.repair import asking, upgrades
from codegenie.tasks.vuln.repair.knowledge import Knowledge
from codegenie.tasks.vuln.repair.upgrades import Upgrade
from codegenie.tasks.vuln.repair.workbench import Repair, Workbench

ATTEMPTS = 3
_MOST_ALONE = 6
_BUNDLE_TOKENS = 4000
_ORDER = (gates.SCRIPTS, gates.SETUP, gates.BUILD, gates.TESTS, gates.LOAD)


@dataclass
class _Breakage:
    move: Move
    moves: list[Move]  # it, and those that pass
    tree: Tree
    upgrades: list[Upgrade]  # the one that the move is for comes first
    notes: list[str] = field(default_factory=list)


class _Fitting(NamedTuple):
    id: str
    recipe: model.Recipe
    upgrade: Upgrade


class Repairer:
    def __init__(self, bench: Workbench, knowledge: Knowledge, repo: Repo, say: Callable[[str], None]) -> None:
        self._bench, self._knowledge, self._repo, self._say = bench, knowledge, repo, say
        self._prover, self._planner = bench.prover, bench.prover.planner
        self._seen: set[Move] = set()
        self._asked: set[str] = set()
        self.harmed: dict[str, Upgrade] = {}  # by the recipe's id

    def run(self, search: Callable[[], None]) -> None:
        """`search` finds the best plan again, with what has been repaired."""
        while broken := [
            m for m, why in self._planner.rejected.items() if why.reason == Reason.BREAKS_TESTS and m not in self._seen
        ]:
            group = [move for move in broken if move.bumps[0].old.name == broken[0].bumps[0].old.name]
            self._seen.update(group)
            self._repair(group)
            search()

    def _repair(self, group: list[Move]) -> None:
        """The moves are for one package, the best first. Those that cannot be repaired are rejected as they were."""
        rejected, passing = dict(self._planner.rejected), self._prover.latest
        breakages = []
        for attempt in (self._with_recipes, self._with_model):
            for at in range(len(group)):
                self._planner.rejected = {move: why for move, why in rejected.items() if move not in group[at:]}
                if breakage := self._breakage(group[at], passing.moves, passing.tree):
                    breakages.append(breakage)
                    if attempt(breakage):
                        return
        self._planner.rejected = rejected
        for move in group:
            notes = [f"\n{note}" for breakage in breakages if breakage.move == move for note in breakage.notes]
            rejected[move] = rejected[move]._replace(detail=rejected[move].detail + "".join(notes))

    def _breakage(self, move: Move, passing: list[Move], base: Tree) -> _Breakage | None:
        moves = [each for each in self._prover.plan(()) if each in passing or each == move]
        try:
            tree = self._planner.replay(self._prover.latest, moves)
        except Refused:
            return None
        repaired = {repair.upgrade.name for repair in self._bench.repairs}
        whole = {each.name: each for each in upgrades.between(self._bench.inventory, tree.inventory)}
        found = [
            each if each.name in repaired else whole.get(each.name, each)
            for each in upgrades.between(base.inventory, tree.inventory)
        ]
        found.sort(key=lambda upgrade: upgrade.name != move.bumps[0].old.name)
        return _Breakage(move, moves, tree, found) if move in moves and found else None

    def _recipes(self, breakage: _Breakage) -> Iterator[_Fitting]:
        """In the order of their releases, and the fuller one first."""
        bench = self._bench
        used = {repair.maker for repair in bench.repairs}
        for upgrade in breakage.upgrades:
            entries = self._knowledge.entries(subject_of(bench.inventory.ecosystem, upgrade.name))
            decoded = [(entry.id, model.decode(entry.content, entry.id)) for entry in entries if entry.id not in used]
            found = [_Fitting(id, recipe, upgrade) for id, recipe in decoded if isinstance(recipe, model.Recipe)]
            found.sort(key=lambda one: (bench.inventory.scheme.line(one.recipe.new), -len(one.recipe.parts)))
            yield from (one for one in found if one.recipe.spans(*upgrade[1:]) and not bench.foreign(one.recipe))

    def _together(self, fitting: Sequence[_Fitting], tree: Tree, bold: bool) -> list[Repair]:
        """Those that change something. A part that two share is used once, since a second swap would undo the first."""
        bench, repairs, seen = self._bench, list(self._bench.repairs), set[str]()
        for id, recipe, upgrade in fitting:
            rest = recipe.having([part for part in recipe.parts if model.part_essence(part) not in seen])
            seen.update(map(model.part_essence, rest.parts))
            repair = bench.by_recipe(id, rest, upgrade, tree, bold)
            repairs += [repair] * bool(bench.changed(repairs, [*repairs, repair]))
        return repairs[len(bench.repairs) :]

    def _with_recipes(self, breakage: _Breakage) -> bool:
        """All together, then each alone, and last with the guesses that only the tests can check."""
        bench, made, fitting = self._bench, self._bench.repairs, list(self._recipes(breakage))
        choices = [(fitting, False), *(([one], False) for one in fitting[:_MOST_ALONE]), (fitting, True)]
        sure = {id for id, recipe, upgrade in fitting if recipe.is_crossed(*upgrade[1:])}
        tried: list[tuple[list[Repair], Failure]] = []
        for chosen, bold in choices:
            choice = self._together(chosen, breakage.tree, bold)
            if not choice or any(not bench.changed([*made, *other], [*made, *choice]) for other, _ in tried):
                continue
            if not (plain_failure := bench.judge(made, breakage.moves)):
                return True
            names = ", ".join(repair.maker for repair in choice)
            self._say(f"Repairing {breakage.upgrades[0]} with the recipe {names}")
            if not (failure := bench.judge([*made, *choice], breakage.moves)):
                bench.repairs += choice
                return True
            tried.append((choice, failure))
            if len(choice) == 1 and not bold and choice[0].maker in sure and _is_earlier(failure, plain_failure):
                self.harmed[choice[0].maker] = choice[0].upgrade
        if tried:
            names, paths = (
                ", ".join(r.maker for r in tried[0][0]),
                ", ".join(bench.changed(made, [*made, *tried[0][0]])),
            )
            breakage.notes.append(f"The recipe {names} changed {paths}, but that was not enough. {tried[0][1]}")
        return False

    def _with_model(self, breakage: _Breakage) -> bool:
        bench, knowledge, upgrade = self._bench, self._knowledge, breakage.upgrades[0]
        if not (chat := knowledge.chat) or knowledge.halted or upgrade.name in self._asked:
            return False
        self._asked.add(upgrade.name)
        if not (failure := bench.judge(bench.repairs, breakage.moves)):
            return True
        question = asking.Question(bench, bench.texts(bench.repairs), breakage.upgrades)
        sections = question.sections(breakage.tree, failure, knowledge, self._bundle)
        if not sections:
            fitting = f"may be edited, leads to the package and has under {asking.MOST_CHARACTERS:,} characters"
            breakage.notes.append(f"{chat.model} was not asked, since no file {fitting}.")
            return False
        for attempt in range(1, ATTEMPTS + 1):
            self._say(f"Asking {chat.model} to repair {upgrade}, attempt {attempt} of {ATTEMPTS}")
            try:
                answer = chat.ask(f"repair {upgrade} #{attempt}", asking.TASK, sections)
            except (OverBudget, Unavailable) as error:
                knowledge.halted = error
                return False
            try:
                repair = Repair(upgrade, question.read(answer), "model", chat.model)
            except ValueError as error:
                problem = f"The answer was refused: {error}."
            else:
                if not (failed := bench.judge([*bench.repairs, repair], breakage.moves)):
                    bench.repairs.append(repair)
                    return True
                problem = str(failed)
            sections |= {f"your answer {attempt}, which was undone": answer[:8000], f"its result {attempt}": problem}
            breakage.notes[:] = [f"{chat.model} did not repair it in {attempt} of {ATTEMPTS} attempts. {problem}"]
        return False

    def _bundle(self, seeds: Sequence[str]) -> str:
        """Made by another process, since gathering forks, and from a clone in which no code has run."""
        with scratch_folder() as scratch:
            folder = self._repo.check_out(scratch) / self._repo.prefix
            flags = [f"--repo={folder}", f"--max-tokens={_BUNDLE_TOKENS}", *(f"--seed={seed}" for seed in seeds[:20])]
            answer = ask_python(None, "-m", "codegenie", "bundle", "vuln-remediation", *flags)
        if not answer.ok:
            self._knowledge.warnings[f"The model was given no bundle: {answer.error}"] = None
        return answer.text if answer.ok else ""

    def example(self, before: Sequence[Repair], repair: Repair) -> Example:
        bench, (name, old, new) = self._bench, repair.upgrade
        texts, result = bench.texts(before), bench.texts([*before, repair])
        changed = {path: result[path] for path in bench.changed(before, [*before, repair])}
        earlier, later = before_and_after(texts, changed, files_using(texts, bench.modules(name), bench.python))
        return Example(
            ecosystem="PyPI" if bench.python else "npm",
            package=name,
            old=old,
            new=new,
            modules=tuple(sorted(bench.modules(name))),
            made_by="model",
            origin=f"{repair.maker} in {self._repo.folder.name} at {self._repo.commit[:10]}",
            project=self._repo.identity(bench.folder),
            before=earlier,
            after=later,
        )


def _is_earlier(failure: Failure, other: Failure) -> bool:
    return {failure.gate, other.gate} <= {*_ORDER} and _ORDER.index(failure.gate) < _ORDER.index(other.gate)
