"""Fixes one project of a repository, and adds what happened to the report."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from codegenie.ecosystems.model import Inventory, Method, Pin, Refused
from codegenie.ecosystems.project import Project, Tree
from codegenie.ecosystems.workarea import WorkArea
from codegenie.errors import Exit
from codegenie.proof import gates
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.gates import Commands, Failure, Gates, Trial
from codegenie.repo.files import Commit
from codegenie.repo.handoff import Revision
from codegenie.repo.unchecked import Unchecked
from codegenie.sandbox.box import Sandbox
from codegenie.scan.findings import Finding, Remaining, find
from codegenie.tasks.vuln import commits, consumers, lockdiff, rebuild
from codegenie.tasks.vuln.explain import explain
from codegenie.tasks.vuln.moves import Reason, Rejection
from codegenie.tasks.vuln.planner import Plan
from codegenie.tasks.vuln.policy import Rules
from codegenie.tasks.vuln.prover import Prover, unlisted
from codegenie.tasks.vuln.rebuild import Rebuilt, Stale
from codegenie.tasks.vuln.repair.account import Repairs
from codegenie.tasks.vuln.report import Change, Evidence, Report

_WAYS_ROUND = {
    gates.INSTALL: "Nothing can be proved until it installs.",
    gates.SCRIPTS: "Repair that, or pass --no-install-scripts or --allow-untested.",
    gates.BUILD: "Repair that, or pass --build-command '' or --allow-untested.",
    gates.TESTS: "Repair that, or pass --test-command or --allow-untested.",
}


class BaselineFails(Exception):
    def __init__(self, failure: Failure) -> None:
        way_round = _WAYS_ROUND.get(failure.gate, "Repair that, or pass --allow-untested.")
        super().__init__(f"The commit fails before any change. {failure}\n{way_round}")
        self.needs_host = failure.needs_host


@dataclass
class ProjectFix:
    project: Project
    rules: Rules
    report: Report
    say: Callable[[str], None]
    repairs: Repairs
    area: WorkArea
    files: Commit

    def run(self, commands: Commands, findings: list[Finding]) -> list[Revision]:
        """`findings` are all that the project has, the ignored and unselected ones too."""
        file, box = self.rules.original.file, self.area.box
        untouched = Tree(self.project.resolver.original_files, self.rules.original)
        checks = Gates(self.project.runner, box, self.area.checkout, self.area.prefix, untouched, commands)
        try:
            prover = self._search(box, checks)
        except BaselineFails as failure:
            code = Exit.UNAVAILABLE if failure.needs_host else Exit.SOMETHING_LEFT
            self.report.stop(file, str(failure), code, self.rules.selected)
            return []
        rebuilt = self._rebuild(prover, checks, commands)
        self.report.rebuilt += sorted(rebuilt.files)
        self._account(prover, findings, rebuilt)
        self.report.unchecked += self._unlisted(prover.latest.tree.inventory, prover.proof)
        self.report.changes += self._changes(prover.latest, prover.proof)
        self.report.evidence.append(self._evidence(checks, prover.proof))
        self.report.warnings += self._warnings(prover, commands)
        self.report.repairs += self.repairs.made(prover.latest.tree)
        self.repairs.remember(prover)
        revisions = list(commits.revisions(prover, self.repairs.made))
        return revisions + commits.of_rebuild(rebuilt, revisions)

    def _rebuild(self, prover: Prover, checks: Gates, commands: Commands) -> Rebuilt:
        if not prover.latest.moves:
            return Rebuilt()
        bundling, tree = self.project.runner.bundling(), prover.latest.tree
        if commands.build is not None:
            bundling = bundling._replace(build=commands.build or None, bundler=None)
        rewritten = prover.proof.rewritten
        if not (bundling.build or bundling.bundler) and any(
            path.endswith((".js", ".cjs", ".mjs")) for path in rewritten or ()
        ):
            bundling = bundling._replace(build=checks.test_command)  # which has run the bundler itself
        rebuilt = Rebuilt()
        if rewritten is None or rewritten or bundling.entries or bundling.embedded or bundling.bundler:
            self.say("Looking at what the build does to the committed files")
            sources = {self.area.place(name): data for name, data in prover.sources(tree).items()}
            trees = prover.latest.start, tree
            rebuilt = rebuild.rebuild(checks, bundling, trees, sources, self.area.prefix, self._may_change)
        if bundling.installed:
            rebuilt.stale.append(
                Stale(list(bundling.installed), "an install writes it", f"{tree.inventory.manager} install")
            )
        return rebuilt

    def _may_change(self, name: str) -> bool:
        """Packages' code makes a build's output, so none of it may land among settings or workflows."""
        is_ours = name in self.area.shared or any(ban.holds_file(name) for ban in self.rules.bans)
        return not (is_ours or name.startswith("../") or re.search(r"(^|/)\.(git|codegenie)|^\.[^/]*$", name))

    def _search(self, box: Sandbox, checks: Gates) -> Prover:
        self.say(f"Installing and testing {self.rules.original.file} as committed, and planning meanwhile")
        with ThreadPoolExecutor(1) as tester, ThreadPoolExecutor(1) as pool:
            baseline = tester.submit(self._baseline, checks)
            try:
                try:
                    prover = Prover(
                        self.project.resolver, self.rules, checks, baseline, pool, self.say, self.area.place
                    )
                except Refused as refusal:
                    baseline.result()  # the manager's verdict on a frozen install says more
                    raise BaselineFails(Failure(gates.INSTALL, failing_lines(str(refusal)))) from refusal
                self.repairs.search(prover, checks, self.project.runner)
                prover.finish_commits()
            except BaselineFails:
                pool.shutdown(cancel_futures=True)
                raise
            except BaseException:
                box.stop()  # or the pool would wait for the tests to end
                raise
        return prover

    def _baseline(self, checks: Gates) -> Trial:
        trial, flaky = checks.baseline(keep_going=self.rules.policy.allow_untested)
        if trial.installed is None or not (trial.ok or self.rules.policy.allow_untested):
            raise BaselineFails(trial.failures[0])
        file = self.rules.original.file
        for failure in trial.failures:
            checks.waived.add(failure.gate)
            self.report.warnings.append(
                f"{file}: the {failure.gate} gate fails before any change, so it was left out. {failure}"
            )
        if gates.TESTS in checks.waived:
            trial.loaded = None
        if flaky:
            self.report.warnings.append(
                f"{file}: the untouched commit failed once and then passed, so its checks are flaky."
            )
        self.say(
            "The untouched commit passes"
            if trial.ok
            else "The untouched commit fails; going on without its failing checks"
        )
        return trial

    def _unlisted(self, inventory: Inventory, proof: Trial) -> Iterator[Unchecked]:
        """Vulnerable packages that the final install has, though its lockfile does not list them."""
        pins = unlisted(inventory, proof.installed).values() if proof.installed else ()
        for pin in sorted(set(pins) - inventory.copies.keys()):
            if flaws := self.rules.flaws(pin):
                reason = f"{pin.version} is installed but not in the lockfile, and has {', '.join(sorted(flaws))}"
                yield Unchecked(inventory.file, pin.name, reason)

    def _account(self, prover: Prover, findings: list[Finding], rebuilt: Rebuilt) -> None:
        """Sorts findings into fixed and remaining, by a rescan of the final lockfile as written."""
        rules, after = self.rules, self.project.resolver.reread(prover.latest.tree)
        if added := lockdiff.new_findings(rules.original, after, rules):
            raise AssertionError(f"the final lockfile has new findings: {added}")
        self.report.trees.after[rules.original.file] = after
        known = {(entry.file, entry.package) for entry in rules.original.unchecked}
        self.report.unchecked += [entry for entry in after.unchecked if (entry.file, entry.package) not in known]
        heirs: dict[tuple[str, str | None], list[Pin]] = defaultdict(list)
        for name, old, new in lockdiff.version_changes(rules.original, after):
            heirs[name, old] += [Pin(name, new)] if new else []
        gone = [
            finding
            for finding in findings
            if not any(rules.flaw_of(finding) in rules.flaws(pin) for pin in heirs.get(finding.pin, [finding.pin]))
        ]
        lingering = self._lingering(gone, prover.latest, rebuilt)
        self.report.fixed += [finding for finding in gone if finding not in lingering]
        own = rules.original.lockfiles
        selected = {(f.package, rules.flaw_of(f)) for f in rules.selected}
        unmoved = {(f.file, f.pin, f.id): f for f in self.report.remaining if f.file in own}
        # What was set aside stays so at another version, unless a copy with the same flaw was selected.
        moved = {flaw: f for f in unmoved.values() if (flaw := (f.package, rules.flaw_of(f))) not in selected}
        self.report.remaining = [finding for finding in self.report.remaining if finding.file not in own]
        for finding, cause in lingering.items():
            aside = unmoved.get((finding.file, finding.pin, finding.id))
            self.report.remaining.append(aside or Remaining.of(finding, *cause))
        for finding in find(after, rules.index):
            aside = unmoved.get((finding.file, finding.pin, finding.id))
            aside = aside or moved.get((finding.package, rules.flaw_of(finding)))
            if aside and (aside.reason in (Reason.IGNORED, Reason.CLOSED) or not rules.policy.selects(finding)):
                self.report.remaining.append(Remaining.of(finding, aside.reason, aside.detail, aside.status))
                continue
            why, offer = explain(finding, prover, rules)
            self.report.remaining.append(Remaining.of(finding, *why))
            for stretch in offer.stretches if offer else ():
                change = Change(
                    *stretch.old,
                    stretch.version,
                    stretch.method,
                    None if prover.proof.loaded is None else False,
                    after.file,
                )
                self.report.offered += [change] * (change not in self.report.offered)

    def _lingering(self, gone: list[Finding], plan: Plan, rebuilt: Rebuilt) -> dict[Finding, Rejection]:
        """The findings that have left the lockfile, but not what runs or what others install."""
        before, after, targets = plan.start.inventory, plan.tree.inventory, {move.target for move in plan.moves}
        found = {}
        production_changed = any(
            before.packages[at].pin not in after.copies for at in before.locations(before.copies) & before.production
        )
        for finding in gone:
            if copy := rebuild.committed_copy(finding, self.files):
                found[finding] = Rejection(
                    Reason.NOT_REBUILT, str(Stale([copy], "it is an installed copy", f"{after.manager} install"))
                )
            for stale in rebuilt.stale:
                if rebuild.kept_by(stale, finding, self.files, production_changed):
                    found[finding] = Rejection(Reason.NOT_REBUILT, str(stale))
        for finding, detail in consumers.still_affected(gone, before, after, self.project.published, targets):
            found[finding] = Rejection(Reason.OVERRIDE_ONLY, detail)
        return found

    def _changes(self, plan: Plan, proof: Trial) -> Iterator[Change]:
        key, original = self.rules.scheme.key, self.rules.original
        for name, old, new in lockdiff.version_changes(self.rules.original, plan.tree.inventory):
            methods = [
                move.method
                for move in plan.moves
                for pin in move.pins
                if old
                and pin.name == name
                and (
                    pin.version == old
                    or (new and pin not in original.copies and key(old) < key(pin.version) < key(new))
                )
            ]
            method = max(methods, key=lambda method: method.rank).value if methods else "follows"
            exercised = None if proof.loaded is None else Pin(name, new or "") in proof.loaded
            yield Change(name, old, new, method, exercised, self.rules.original.file)

    def _evidence(self, checks: Gates, proof: Trial) -> Evidence:
        why = None
        if checks.test_command is None:
            why = "no tests were found, or only a placeholder; --test-command names them"
        elif gates.TESTS in checks.waived:
            why = "its tests fail before any change, and --allow-untested left them out"
        elif proof.found_no_tests:
            why = f"`{checks.test_command}` ran no tests"
        elif checks.waived:
            why = f"its {min(checks.waived)} gate fails before any change, and --allow-untested left it out"
        return Evidence(self.rules.original.file, "untested" if why else "tested", why, proof.passed, checks.test_runs)

    def _warnings(self, prover: Prover, commands: Commands) -> Iterator[str]:
        file, plan, runtime = self.rules.original.file, prover.latest, self.rules.ecosystem.runtime
        if plan.moves and self.report.evidence[-1].proof == "tested" and prover.proof.loaded is None:
            yield f"{file}: the test command passed, but no {runtime} process was seen; check that it tests anything."
        if prover.flaky:
            yield f"{file}: a change failed once and then passed, so the checks are flaky."
        overridden = any(s.method == Method.OVERRIDE for move in plan.moves for s in move.stretches)
        yield from (f"{file}: {note}" for note in self.project.runner.notes(not commands.test, overridden))
        if raised := _raises_runtime(self.rules, plan.tree.inventory):
            allowed = f"`{self.rules.ecosystem.engines_field}` allows {runtime} {self.rules.oldest_runtime}"
            yield f"{file}: {allowed}, but these upgrades do not: {raised}."


def _raises_runtime(rules: Rules, after: Inventory) -> str:
    oldest = rules.oldest_runtime
    new = (p for p in after.packages.values() if p.source == "registry" and p.pin not in rules.original.copies)
    names = sorted({p.name for p in new if oldest and p.engines and not rules.scheme.runs_on(oldest, p.engines)})
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
