"""What a fix means for those who install the project as a package. Its overrides do not apply to them."""

from collections.abc import Callable, Collection, Iterable, Iterator

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Tree
from codegenie.scan.findings import Finding


def installed_for_consumers(inventory: Inventory, published: Collection[str]) -> set[str]:
    """`published` are the locations of the project's own packages that others can install."""
    return inventory.shipped_with(published) & inventory.production


def still_affected(
    fixed: Iterable[Finding],
    before: Inventory,
    after: Tree,
    published: Collection[str],
    targets: Collection[Pin],
    has_flaw: Callable[[Pin, Finding], bool],
) -> Iterator[tuple[Finding, str]]:
    """The findings that only an override clears, each with the cause. `targets` got a move of their own."""
    overridden = _overridden(before, after.inventory, published, targets) if after.passed_on is None else {}
    for finding in fixed:
        given = (after.passed_on or {}).items()
        causes = (cause for pin, cause in given if pin.name == finding.package and has_flaw(pin, finding))
        if cause := next(causes, overridden.get(finding.pin)):
            advice = "If the project is never published, mark it as private."
            yield finding, f"An override clears it here, but not for those who install your package: {cause}. {advice}"


def _overridden(
    before: Inventory, after: Inventory, published: Collection[str], targets: Collection[Pin]
) -> dict[Pin, str]:
    """The old releases that an override has replaced, with what they brought in."""
    reaching, reached = installed_for_consumers(after, published), installed_for_consumers(before, published)
    causes: dict[Pin, str] = {}
    for edge in after.edges:
        if not (edge.override and edge.child and edge.parent in reaching and edge.kind != "dev"):
            continue
        parent, child = after.packages[edge.parent], after.packages[edge.child]
        if after.scheme.accepts(edge.declared, child.version):
            continue
        old = [at for at in before.named(child.name) if at in reached and before.packages[at].pin not in after.copies]
        for location in before.below(old):
            package = before.packages[location]
            if location in old or package.pin not in targets:
                causes.setdefault(package.pin, f"{parent.pin} requires {edge.slot} {edge.declared}")
    return causes
