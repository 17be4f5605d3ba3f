"""Tries an entry on one repository, by dry runs of `fix` without it and with it."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from codegenie import config
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.ecosystems.supported import ecosystem_named, subject_of
from codegenie.errors import BadInput
from codegenie.learn.targets import Target
from codegenie.ledger.memory import MemoryEntry
from codegenie.models.chat import Chat
from codegenie.proof.trial import GUARD
from codegenie.recipes.example import Example
from codegenie.recipes.model import Content, OptionChange, PatternRule, Recipe, RecipePart, SymbolMove
from codegenie.recipes.symbols import Symbol
from codegenie.repair import upgrades
from codegenie.repair.by_model import ModelRepairer
from codegenie.repair.by_recipe import foreign_modules, repair_with
from codegenie.repair.learned import Learned
from codegenie.repair.upgrades import Upgrade
from codegenie.secrets.redact import short
from codegenie.secrets.secretscan import masked_text
from codegenie.tasks.contract import quiet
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


class Harm(NamedTuple):
    """An upgrade that passes as it is, and fails with the entry's edits."""

    project: str
    upgrade: Upgrade
    failure: str


class TrialResult(NamedTuple):
    evidence: Evidence
    foreign: Collection[str] = ()  # the modules that the recipe matches, and its package does not provide
    harm: Harm | None = None
    needed: Collection[tuple[int, bool]] = ()  # for each doubtful part of the recipe, by its place: was it needed?


@dataclass(frozen=True)
class Trial:
    entry: MemoryEntry
    content: Content
    sources: list[Example]  # the examples that the entry may have come from
    user: config.UserConfig
    sandbox: str
    offline: bool
    chat: Chat | None  # only a skill is tried with a model

    def run(self, target: Target) -> TrialResult:
        """Looks for harm, and then, if an upgrade breaks the target, whether the entry repairs it."""
        without, result = self.look_for_harm(target)
        if not without or result.harm or all(f.reason != Reason.BREAKS_TESTS for f in without.remaining):
            return result
        is_source, needed = list[bool](), list[tuple[int, bool]]()

        def examine(solution: Solution, prover: Prover) -> None:
            made = solution.repairs_for(solution.plan.tree)
            at = next((n for n, r in enumerate(made) if self._is_own(r.maker, r.made_by, r.upgrade)), None)
            if at is not None:
                is_source.append(self._is_source(target, solution, at))
                needed.extend(self._needed_parts(solution, prover, at))

        with_it = self._fix(target, [self.entry], examine)
        evidence = Evidence(target.name, target.commit, *self._compare(without, with_it, any(is_source)))
        return TrialResult(evidence, result.foreign, None, needed)

    def _compare(self, without: Report, with_it: Report, is_source: bool) -> tuple[Outcome, str]:
        before, after = ({(f.file, f.package, f.version, f.id) for f in report.fixed} for report in (without, with_it))
        if with_it.blockers != without.blockers:
            return "not run", short(str((with_it.blockers or without.blockers)[0]), 400)
        if lost := before - after:
            return "worse", f"{min(lost)[3]} is fixed only without it"
        if after == before:
            return "unchanged", "an upgrade still breaks it"
        tested = {evidence.file for evidence in with_it.evidence if evidence.proof == "tested"}
        for r in with_it.repairs:
            if r.file in tested and self._is_own(r.maker, r.made_by, Upgrade(r.package, r.old, r.new)):
                files = f"{', '.join(r.files)} {'are' if len(r.files) > 1 else 'is'}"
                detail = f"{r.package} {r.old} -> {r.new} fails, and passes once {files} changed"
                return "source" if is_source else "repaired", detail
        return "unchanged", "no test shows a repair"

    def _is_own(self, maker: str, made_by: str, upgrade: Upgrade) -> bool:
        """Whether the entry made a repair. A skill has a part only in the repairs whose prompts held it."""
        content = self.content
        if isinstance(content, Recipe):
            return maker == self.entry.id
        is_about = subject_of(content.ecosystem, upgrade.name) == content.subject
        return made_by == "model" and is_about and content.spans(upgrade.old, upgrade.new)

    def look_for_harm(self, target: Target) -> tuple[Report | None, TrialResult]:
        """Runs `fix` without the entry, and then makes its edits wherever the upgrade passes, which `fix` would not."""
        found, foreign, harms = partial(Evidence, target.name, target.commit), set[str](), list[Harm]()

        def examine(solution: Solution, prover: Prover) -> None:
            recipe, workspace = self.content, solution.workspace
            ecosystem = workspace.inventory.ecosystem
            name = ecosystem_named(ecosystem).normalise(recipe.package)
            if isinstance(recipe, Recipe) and recipe.ecosystem == ecosystem and workspace.modules(name):
                foreign.update(foreign_modules(recipe, workspace))
                harms.extend(self._harms(target, recipe, name, solution, prover))

        try:
            report = self._fix(target, [], examine)
        except BadInput as error:
            return None, TrialResult(found("not run", short(str(error), 400)), foreign, harms[-1] if harms else None)
        if harms:
            detail = f"{harms[-1].upgrade} passes as it is, and fails with its edits. {harms[-1].failure}"
            return report, TrialResult(found("worse", detail), foreign, harms[-1])
        if report.blockers:
            return report, TrialResult(found("not run", short(str(report.blockers[0]), 400)), foreign)
        detail = "no upgrade breaks it, once live entries are used" if report.repairs else "no upgrade breaks it"
        return report, TrialResult(found("unchanged", detail), foreign)

    def _fix(self, target: Target, extra: list[MemoryEntry], examine: Examine) -> Report:
        options = Options(
            task=VULN_REMEDIATION.name,
            dry_run=True,
            no_imports=True,
            no_derived_repairs=True,  # or a project that they repair would say nothing of the candidate
            sandbox=self.sandbox,
            offline=self.offline,
            advisory_paths=tuple(map(os.fsdecode, target.advisories)),
            as_of=target.as_of,
        )
        request = replace(Request.of(target.open(), options, self.user), learned=Learned(extra))
        model = ModelRepairer(self.chat, request.learned, request.repo, quiet) if self.chat else None
        report = fix(request, quiet, model, examine)
        if model and model.halted:
            raise model.halted
        return report

    def _harms(self, target: Target, recipe: Recipe, name: str, solution: Solution, prover: Prover) -> Iterator[Harm]:
        plan, workspace = solution.plan, solution.workspace
        made = solution.repairs_for(plan.tree)
        for upgrade in upgrades.between(workspace.inventory, plan.tree.inventory):
            crosses = upgrade.name == name and recipe.is_crossed(upgrade.old, upgrade.new)
            if not crosses or any(repair.upgrade.name == name for repair in made):
                continue
            repairs = [*made, repair_with(self.entry.id, recipe, upgrade, workspace, plan.tree)]
            if not workspace.changed(made, repairs):
                continue
            failure = prover.judge(plan, plan.moves, repairs, confirm=True)
            if failure and failure.gate != GUARD:  # an edit that is refused is never made
                yield Harm(target.open().identity(workspace.folder), upgrade, short(str(failure), 400))

    def _is_source(self, target: Target, solution: Solution, at: int) -> bool:
        """Whether the repair at this place is in the project, or only in the files, that the entry was learned from."""
        workspace, made = solution.workspace, solution.repairs_for(solution.plan.tree)
        texts = {_squeezed(workspace.texts(())[path]) for path in workspace.changed(made[:at], made[: at + 1])}
        project = target.open().identity(workspace.folder)
        return any(s.project == project or texts <= set(map(_squeezed, s.before.values())) for s in self.sources)

    def _needed_parts(self, solution: Solution, prover: Prover, at: int) -> Iterator[tuple[int, bool]]:
        """Makes the repair at this place again without each doubtful part, to see whether the tests then fail."""
        recipe, plan, workspace = self.content, solution.plan, solution.workspace
        if not isinstance(recipe, Recipe):
            return
        made = solution.repairs_for(plan.tree)
        for number, part in enumerate(recipe.parts):
            if _may_be_incidental(solution, recipe, part):
                rest = recipe.having([other for other in recipe.parts if not _go_together(part, other)])
                lesser = repair_with("", rest, made[at].upgrade, workspace, plan.tree, made[at].bold)
                fewer = [*made[:at], lesser, *made[at + 1 :]]
                yield number, bool(workspace.changed(made, fewer) and prover.judge(plan, plan.moves, fewer))


def _go_together(one: RecipePart, other: RecipePart) -> bool:
    """Whether two parts must be left out together: of two rules for one call, either does the other's work."""
    return one is other or (isinstance(one, PatternRule) and isinstance(other, PatternRule) and one.bind == other.bind)


def _may_be_incidental(solution: Solution, recipe: Recipe, part: RecipePart) -> bool:
    """Whether a part may have nothing to do with the upgrade, and so must be shown to be needed.

    Such are an option that is only added or given another value, a rule beside a move, and a move from what still
    works. Other parts are kept though no test needs them, since tests miss many uses, and an ignored option is silent.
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
