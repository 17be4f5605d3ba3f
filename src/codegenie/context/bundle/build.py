"""Makes the bundle for a task."""

from collections.abc import Sequence

from codegenie.context.bundle import manifest, ranking
from codegenie.context.bundle.manifest import Budget, Manifest
from codegenie.context.bundle.model import Bundle, SectionChoice
from codegenie.context.bundle.packing import pack
from codegenie.context.bundle.render import FORMATS
from codegenie.context.bundle.sections import Sections
from codegenie.context.facts import Context
from codegenie.errors import BadInput
from codegenie.gather.probes.code import imports
from codegenie.secrets.redact import Redacted


def build(
    context: Context,
    task: str,
    seeds: Sequence[str] = (),
    max_tokens: int | None = None,
    max_files: int | None = None,
    format: str = "markdown",
) -> Redacted:
    """The bundle's text. Send it as it is: it has been counted, and redacting a JSON document again can break it."""
    if format not in FORMATS:
        raise BadInput(f"a bundle has no format {format}; use {' or '.join(FORMATS)}")
    if any(most is not None and most < 1 for most in (max_tokens, max_files)):
        raise BadInput("a budget must be at least 1; raise it, or leave it out")
    found, files = manifest.find(context, task), list(dict.fromkeys(map(context.path_of, seeds)))
    if missing := [file or "." for file in files if file not in context.files]:
        raise BadInput(f"the seed {missing[0]} is not a file of the repository; give a file's path from its root")
    budget = Budget(max_files or found.budget.files, max_tokens or found.budget.tokens)
    return from_ranking(context, found, files, ranking.rank(context, files), budget, format)


def from_ranking(
    context: Context, found: Manifest, seeds: list[str], ranked: list[str], budget: Budget, format: str
) -> Redacted:
    chosen = [SectionChoice(section) for section in Sections(context, found, seeds, ranked)]
    return pack(Bundle(found, budget, seeds, context.freshness(imports.PROBE), chosen), FORMATS[format])
