"""What one project's fix has to teach later runs: which upgrades broke it, and what repaired them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from codegenie.ecosystems.supported import subject_of
from codegenie.ledger.episodes import Episode
from codegenie.repair.learned import Lessons
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair, Workspace
from codegenie.repo.repository import Repo
from codegenie.tasks.vuln.commits import repairs_in
from codegenie.tasks.vuln.solver import Solution

if TYPE_CHECKING:
    from codegenie.recipes.example import Example


def from_solution(solution: Solution, repo: Repo) -> Lessons:
    """Upgrades within a declared range are too many to keep, unless they broke something."""
    plan, workspace, harmed = solution.plan, solution.workspace, solution.harmed
    made = repairs_in(plan.tree, solution).values()
    passed = [Upgrade(*change.old, change.version) for move in plan.moves for change in move.out_of_range]
    broke = [
        *harmed.values(),
        *(upgrade for move in reversed(plan.broken) for upgrade in move.upgrades),
        *(Upgrade(each.package, each.old, each.new) for each in made),
    ]
    if not (passed or broke):
        return Lessons()
    project, episodes = repo.identity(workspace.folder), []
    for name, upgrade in {upgrade.name: upgrade for upgrade in (*passed, *broke)}.items():  # the last of each package
        own = [each for each in made if each.package == name]
        helped = tuple(each.maker for each in own if each.made_by == "recipe")
        harms = tuple(id for id, other in harmed.items() if other.name == name and id not in helped)
        repaired_by = own[0].made_by if own else None
        episode = Episode(project, upgrade.old, upgrade.new, upgrade in broke, repaired_by, helped, harms)
        episodes.append((subject_of(workspace.inventory.ecosystem, name), episode))
    repairs = solution.repairs_for(plan.tree)
    examples = [
        _example(repairs[:at], repair, workspace, repo)
        for at, repair in enumerate(repairs)
        if repair.made_by != "recipe" and workspace.sources(repairs[:at]) != workspace.sources(repairs[: at + 1])
    ]
    return Lessons(episodes, examples)


def _example(earlier: Sequence[Repair], repair: Repair, workspace: Workspace, repo: Repo) -> "Example":
    from codegenie.recipes.apply import files_using
    from codegenie.recipes.example import Example, before_and_after

    name, old, new = repair.upgrade
    texts, modules = workspace.sources(earlier), workspace.modules(name)
    changed = {path: text for path, text in workspace.sources([*earlier, repair]).items() if text != texts[path]}
    is_derived = repair.made_by == "derived"
    before, after = before_and_after(texts, changed, files_using(texts, modules, workspace.language))
    return Example(
        ecosystem=workspace.inventory.ecosystem,
        package=name,
        old=old,
        new=new,
        modules=tuple(sorted(modules)),
        made_by="derived" if is_derived else "model",
        origin=f"{'the two releases' if is_derived else repair.maker} in {repo.folder.name} at {repo.commit[:10]}",
        project=repo.identity(workspace.folder),
        before=before,
        after=after,
    )
