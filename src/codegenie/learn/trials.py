"""Tries an entry on one repository, by dry runs of `fix` without it and with it."""

import os
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import msgspec

from codegenie import config
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.ecosystems.supported import ecosystem_named, subject_of
from codegenie.errors import BadInput
from codegenie.learn.targets import Target
from codegenie.ledger.memory import MemoryEntry
from codegenie.models.chat import Chat
from codegenie.proof.gates import GUARD
from codegenie.recipes.example import Example
from codegenie.recipes.model import Content, OptionChange, PatternRule, Recipe, RecipePart, SymbolMove
from codegenie.recipes.symbols import Symbol
from codegenie.repair import upgrades
from codegenie.repair.by_recipe import foreign_modules, repair_with
from codegenie.repair.learned import Learned
from codegenie.repair.upgrades import Upgrade
from codegenie.secrets.redact import short
from codegenie.secrets.secretscan import masked_text
from codegenie.tasks.options import Options
from codegenie.tasks.request import Request
from codegenie.tasks.vuln.fix import fix
from codegenie.tasks.vuln.moves import Reason
from codegenie.tasks.vuln.project import Examine
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.report import Report
from codegenie.tasks.vuln.solver import Solution

Outcome = Literal["repaired", "worse", "unchanged", "source", "not run"]


class Evidence(msgspec.Struct, frozen=True):
    target: str
    commit: str
    outcome: Outcome
    detail: str


@dataclass(frozen=True)
class Setting:
    user: config.UserConfig
    sandbox: str
    offline: bool
    chat: Chat | None  # only a skill is tried with a model


@dataclass
class Trial:
    """It collects what it learns of the recipe's parts, over all its targets."""

    entry: MemoryEntry
    content: Content
    sources: list[Example]
    setting: Setting
    needed: set[int] = field(default_factory=set)  # by their places in the recipe
    needless: set[int] = field(default_factory=set)
    foreign: set[str] = field(default_factory=set)
    harm: tuple[str, Upgrade, str] | None = None  # on the latest target: the project, the upgrade and the failure
    _is_source: bool = False

    def run(self, target: Target) -> Evidence:
        found = partial(Evidence, target.name, target.commit)
        without, evidence = self.forced(target)
        if not without or self.harm or all(f.reason != Reason.BREAKS_TESTS for f in without.remaining):
            return evidence
        self._is_source = False
        with_it = self._fix(target, [self.entry], partial(self._weigh, target))
        before, after = ({(f.file, f.package, f.version, f.id) for f in report.fixed} for report in (without, with_it))
        if with_it.blockers != without.blockers:
            return found("not run", short(str((with_it.blockers or without.blockers)[0]), 400))
        if lost := before - after:
            return found("worse", f"{min(lost)[3]} is fixed only without it")
        own = [r for r in with_it.repairs if self._is_own(r.maker, r.made_by, Upgrade(r.package, r.old, r.new))]
        tested = {evidence.file for evidence in with_it.evidence if evidence.proof == "tested"}
        if not (after - before and (own := [repair for repair in own if repair.file in tested])):
            return found("unchanged", "an upgrade still breaks it" if after == before else "no test shows a repair")
        detail = f"{own[0].package} {own[0].old} -> {own[0].new} fails, and passes once {', '.join(own[0].files)}"
        return found(
            "source" if self._is_source else "repaired", f"{detail} {'is' if not own[0].files[1:] else 'are'} changed"
        )

    def _is_own(self, maker: str, made_by: str, upgrade: Upgrade) -> bool:
        """A skill has a part only in the repairs whose prompts held it."""
        content = self.content
        if isinstance(content, Recipe):
            return maker == self.entry.id
        is_about = subject_of(content.ecosystem, upgrade.name) == content.subject
        return made_by == "model" and is_about and content.spans(upgrade.old, upgrade.new)

    def forced(self, target: Target) -> tuple[Report | None, Evidence]:
        """A run without the entry. Its edits are then made wherever the upgrade passes, though `fix` would not."""
        self.harm, found = None, partial(Evidence, target.name, target.commit)
        try:
            report = self._fix(target, [], partial(self._force, target))
        except BadInput as error:
            return None, found("not run", short(str(error), 400))
        return report, found(*self._harm_in(report))

    def _harm_in(self, report: Report) -> tuple[Outcome, str]:
        if self.harm:
            return "worse", f"{self.harm[1]} passes as it is, and fails with its edits. {self.harm[2]}"
        if report.blockers:
            return "not run", short(str(report.blockers[0]), 400)
        return "unchanged", "no upgrade breaks it" + ", once live entries are used" * bool(report.repairs)

    def _fix(self, target: Target, extra: list[MemoryEntry], examine: Examine) -> Report:
        options = Options(
            task=VULN_REMEDIATION.name,
            dry_run=True,
            no_imports=True,
            sandbox=self.setting.sandbox,
            offline=self.setting.offline,
            advisory_paths=tuple(map(os.fsdecode, target.advisories)),
            as_of=target.as_of,
        )
        request = Request.of(target.open(), options, self.setting.user, learned=Learned(extra))
        report = fix(request, _quiet, self.setting.chat, examine)
        if report.model_halted:
            raise report.model_halted
        return report

    def _force(self, target: Target, solution: Solution, prover: Prover) -> None:
        recipe, plan, workspace = self.content, solution.plan, solution.workspace
        name = ecosystem_named(workspace.inventory.ecosystem).normalise(recipe.package)
        if not (
            isinstance(recipe, Recipe) and recipe.ecosystem == workspace.inventory.ecosystem and workspace.modules(name)
        ):
            return
        self.foreign |= foreign_modules(recipe, workspace)
        made = solution.repairs_for(plan.tree)
        for upgrade in upgrades.between(workspace.inventory, plan.tree.inventory):
            crosses = upgrade.name == name and recipe.is_crossed(upgrade.old, upgrade.new)
            if not crosses or any(repair.upgrade.name == name for repair in made):
                continue
            repairs = [*made, repair_with(self.entry.id, recipe, upgrade, workspace, plan.tree)]
            failure = (
                prover.judge(plan, plan.moves, repairs, confirm=True) if workspace.changed(made, repairs) else None
            )
            if failure and failure.gate != GUARD:  # an edit that is refused is never made
                self.harm = target.open().identity(workspace.folder), upgrade, short(str(failure), 400)

    def _weigh(self, target: Target, solution: Solution, prover: Prover) -> None:
        """Where the entry has repaired something: is this its own source, and did it take each of its parts?"""
        recipe, plan, workspace = self.content, solution.plan, solution.workspace
        made = solution.repairs_for(plan.tree)
        at = next((n for n, r in enumerate(made) if self._is_own(r.maker, r.made_by, r.upgrade)), None)
        if at is None:
            return
        texts = {_squeezed(workspace.texts(())[path]) for path in workspace.changed(made[:at], made[: at + 1])}
        project = target.open().identity(workspace.folder)
        self._is_source |= any(
            source.project == project or texts <= set(map(_squeezed, source.before.values())) for source in self.sources
        )
        if not isinstance(recipe, Recipe):
            return
        for number, part in enumerate(recipe.parts):
            if not _may_be_incidental(solution, recipe, part):
                continue
            rest = recipe.having([other for other in recipe.parts if not _go_together(part, other)])
            fewer = [
                *made[:at],
                repair_with("", rest, made[at].upgrade, workspace, plan.tree, made[at].bold),
                *made[at + 1 :],
            ]
            if workspace.changed(made, fewer):
                (self.needed if prover.judge(plan, plan.moves, fewer) else self.needless).add(number)
            else:
                self.needless.add(number)


def _go_together(one: RecipePart, other: RecipePart) -> bool:
    """Of two rules for one call, the second would do the first one's work."""
    return one is other or (isinstance(one, PatternRule) and isinstance(other, PatternRule) and one.bind == other.bind)


def _may_be_incidental(solution: Solution, recipe: Recipe, part: RecipePart) -> bool:
    """An option that is only added or given another value, a rule beside a move, or a move from what still works.

    Other parts are kept though no test needs them, since tests miss many uses, and an ignored option is silent.
    """
    if isinstance(part, OptionChange):
        return part.old in (None, part.new)
    if isinstance(part, PatternRule):
        return any(move.old == part.bind.get("IT") for move in recipe.moves)
    if not isinstance(part, SymbolMove) or part.guess or not (old := Symbol.parse(part.old)).static:
        return False
    now = solution.workspace.api.describe(solution.plan.tree, [old])[old]
    return bool(now.exists and not now.deprecated and old.path and old.path != ("default",))


def _squeezed(text: str) -> str:
    return "".join(masked_text(text, "code").split())


def _quiet(text: str) -> None:
    """The verifier's only output is its verdict."""
