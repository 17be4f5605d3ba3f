"""Carries a fix into the build output that a repository commits, or says which findings that output keeps."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from codegenie.context.policy import Ban
from codegenie.ecosystems.project import Bundling, WorkArea
from codegenie.proof.gates import Build, Gates
from codegenie.proof.tracked import Changes
from codegenie.repo.files import Commit
from codegenie.scan.findings import Finding
from codegenie.tasks.vuln.planner import Plan
from codegenie.tasks.vuln.solver import Solution

_NOT_CODE = re.compile(
    r"(?i)\.(map|md|txt|json|ya?ml|xml|csv|svg|png|snap|tsbuildinfo|d\.[cm]?ts)$|(^|/)(licen[sc]e|notice)[^/]*$"
)
_WORD = re.compile(rb"([\w:.+/=-]+)")


@dataclass(frozen=True)
class Stale:
    """Committed files that keep the old packages."""

    files: list[str]
    why: str
    command: str | None
    packages: Collection[str] = ()  # those inside, if the file says which

    def __str__(self) -> str:
        named = ", ".join(self.files[:3]) + (f" and {len(self.files) - 3} more" if len(self.files) > 3 else "")
        step = f"Run `{self.command}` on the branch" if self.command else "Build it again on the branch"
        return (
            f"The lockfile is fixed, but the committed {named} may still hold the old code: {self.why}. "
            f"{step}, and commit the result."
        )


@dataclass(frozen=True)
class Rebuilt:
    files: Changes = field(default_factory=dict)  # to hand over, by path from PATH
    command: str | None = None
    stale: list[Stale] = field(default_factory=list)
    copies: Mapping[str, str] = field(default_factory=dict)  # as in Bundling


def rebuild(solution: Solution, checks: Gates, area: WorkArea, bans: Sequence[Ban]) -> Rebuilt:
    plan, rewritten = solution.plan, solution.proof.rewritten
    if not plan.moves:
        return Rebuilt()
    bundling, build = checks.runner.bundling(), checks.configured.build
    if build is not None:
        bundling = bundling._replace(build=build or None, bundler=None)
    if not (bundling.build or bundling.bundler) and any(path.endswith(bundling.suffixes) for path in rewritten or ()):
        bundling = bundling._replace(build=checks.test_command)  # the tests have run the bundler themselves

    def may_change(name: str) -> bool:
        """Packages' code makes a build's output, so none of it may land among settings or workflows."""
        is_held = name in area.shared or any(ban.holds_file(name) for ban in bans)
        return not (is_held or name.startswith("../") or re.search(r"(^|/)\.(git|codegenie)|^\.[^/]*$", name))

    rebuilt = Rebuilt()
    if rewritten is None or rewritten or bundling.entries or bundling.embedded or bundling.bundler:
        area.say("Looking at what the build does to the committed files")
        sources = solution.workspace.files(plan.tree, solution.repairs)
        rebuilt = _build(checks, bundling, plan, sources, area.prefix, may_change)
    if bundling.installed:
        stale = Stale(list(bundling.installed), "an install writes it", f"{plan.tree.inventory.manager} install")
        rebuilt = replace(rebuilt, stale=[*rebuilt.stale, stale])
    return replace(rebuilt, copies=bundling.copies)


def _build(
    checks: Gates,
    bundling: Bundling,
    plan: Plan,
    sources: Mapping[str, bytes],
    prefix: str,
    may_change: Callable[[str], bool],
) -> Rebuilt:
    """Builds the final tree, and keeps the output if the same build reproduces the committed files before the change.

    `prefix` leads from the top of the checkout to PATH.
    """

    def shown(paths: Collection[str]) -> list[str]:
        return sorted(posixpath.relpath(path, prefix or ".") for path in paths)

    entries = [posixpath.join(prefix, name) for name in bundling.entries]
    embedded = {posixpath.join(prefix, name): names for name, names in bundling.embedded.items()}
    command = " && ".join(filter(None, [bundling.build, bundling.bundler])) or None
    after = checks.build(plan.tree, sources, command, [*entries, *embedded], then_test=bool(bundling.bundler))
    why = f"`{command}` does not write it" if command else "no build ran, and --build-command can name one"
    stale = []
    if after.failed and after.failed == command and bundling.bundler:  # the script may have another job altogether
        why, command = f"`{bundling.bundler}` fails", bundling.build
        entries += [posixpath.join(prefix, name) for name in bundling.made]
        after = checks.build(plan.tree, sources, command, [*entries, *embedded])
    if after.failed:
        files = shown({*entries, *embedded, *after.changes})
        return Rebuilt(stale=[Stale(files, f"`{after.failed}` fails when it is rebuilt", command)] if files else [])
    for path in sorted({*entries, *embedded} - after.written):
        stale.append(Stale(shown([path]), why, None, () if path in entries else embedded[path]))
    if not after.changes:
        return Rebuilt(stale=stale)
    before = checks.build(plan.start, {}, command, entries)
    moved = {path for path in {*before.changes, *after.changes} if _differs(before, after, path)}
    unsteady = {path for path in moved if (path in before.changes or before.failed) and not _NOT_CODE.search(path)}
    if unsteady and not before.failed:
        again = checks.build(plan.start, {}, command, entries)
        unsteady = {path for path in unsteady if not _only_stamped(before, again, after, path)}
    if unsteady:
        return Rebuilt(stale=[*stale, Stale(shown(unsteady), "the build does not reproduce it as committed", command)])
    made = {shown([path])[0]: after.changes[path] for path in moved if path not in before.changes}
    if barred := [name for name in made if not may_change(name)]:
        return Rebuilt(stale=[*stale, Stale(barred, "the build changes it, and `fix` may not", command)])
    return Rebuilt(made, command, stale)


def _differs(before: Build, after: Build, path: str) -> bool:
    return (path in before.changes) != (path in after.changes) or before.changes[path] != after.changes[path]


def _only_stamped(before: Build, again: Build, after: Build, path: str) -> bool:
    """Whether the upgrade changes only words that change with every build, such as a time stamp."""
    versions = [_WORD.split(build.changes.get(path) or b"") for build in (before, again, after)]
    if len({len(words) for words in versions}) > 1 or versions[0] == [b""]:
        return False
    return all(old == new or old != other for old, other, new in zip(*versions, strict=True))


def still_held(gone: Sequence[Finding], rebuilt: Rebuilt, plan: Plan, files: Commit) -> dict[Finding, Stale]:
    """The findings that have left the lockfile, each with the committed files that may still hold its package."""
    before, after = plan.start.inventory, plan.tree.inventory
    production_changed = bool(before.locations(before.copies.keys() - after.copies.keys()) & before.production)
    held = {}
    for finding in gone:
        if stale := _holding(finding, rebuilt.stale, files, production_changed):
            held[finding] = stale
        elif copy := rebuilt.copies.get(finding.package):
            held[finding] = Stale([copy], "it is an installed copy", f"{after.manager} install")
    return held


def _holding(finding: Finding, stale_files: Sequence[Stale], files: Commit, production_changed: bool) -> Stale | None:
    for stale in reversed(stale_files):
        if stale.packages:
            if finding.package in stale.packages:
                return stale
            continue
        # A development package counts if a file names it, or if nothing else explains why the output changed.
        if not finding.dev or (stale.command and not production_changed):
            return stale
        name = re.compile(rb"(?<![\w-])%b(?![\w-])" % re.escape(finding.package.encode()))
        if any(name.search(files.read(path) or b"") for path in stale.files if files.is_plain(path)):
            return stale
    return None
