"""Runs, verdicts and comparisons for people: as text, or as Markdown for a CI summary."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from codegenie.eval import stats
from codegenie.eval.bench import some
from codegenie.eval.check import BenchCheck
from codegenie.eval.compare import Comparison
from codegenie.eval.details import CaseDetails
from codegenie.eval.records import CaseRow
from codegenie.eval.summary import Slice, Summary
from codegenie.eval.verdict import Verdict
from codegenie.scan import markdown as md
from codegenie.scan.render import columns, count, one_line

if TYPE_CHECKING:
    from codegenie.eval.mine import MiningReport  # slow to import

_MOST_ROWS = 60


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Items(NamedTuple):
    title: str
    items: Sequence[str]


Block = Table | Items | str


def text(blocks: Iterator[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, str):
            parts.append(block)
        elif isinstance(block, Table):
            if block.rows:
                parts.append("\n".join(columns([block.header, *block.rows], "")))
        elif block.items:
            parts.append("\n  ".join([f"{block.title}:", *(item.replace("\n", "\n    ") for item in block.items)]))
    return "\n\n".join(parts)


def markdown(blocks: Iterator[Block]) -> str:
    lines = []
    for block in blocks:
        if isinstance(block, str):
            lines += [f"{md.escape(line)}\n" for line in block.splitlines()]
        elif isinstance(block, Table):
            lines += [*md.table(*block), ""] if block.rows else []
        elif block.items:
            lines += [f"**{md.escape(block.title)}**", "", *(f"- {md.escape(item)}" for item in block.items), ""]
    return "\n".join(lines).rstrip()


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _bound(value: float | None) -> str:
    return "unknown" if value is None else stats.shown(value)


def remark(row: CaseRow) -> str:
    return " ".join(filter(None, [", ".join(row.failure_modes), row.detail]))


def _slices(title: str, slices: list[Slice]) -> Table:
    rows = [(s.name, str(s.count), number(s.mean), _bound(s.lower_bound_95)) for s in slices]
    return Table((title, "Cases", "Mean", "95% bound"), rows)


def run(summary: Summary) -> Iterator[Block]:
    cases, agent = summary.cases, summary.agent
    tally = {status: [row for row in cases if row.status == status] for status in ("passed", "failed", "error")}
    worst_first = sorted(tally["failed"], key=lambda row: row.score or 0)
    if len(cases) <= _MOST_ROWS:
        worst_first += tally["passed"]
    rows = [(r.id, r.split or "", r.status, number(r.score), one_line(remark(r), 100)) for r in worst_first]
    yield Table(("Case", "Split", "Status", "Score", "Why"), rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        yield f"{len(rows) - _MOST_ROWS:,} more failed; --format json lists every case."
    causes: dict[str, list[str]] = {}
    for row in tally["error"]:
        causes.setdefault(row.detail or "", []).append(row.id)
    explained = [f"{some(ids)}: {cause}" for cause, ids in causes.items()]
    yield Items("Errors, which are not the agent's failures", explained)
    yield _slices("Tag, worst first", summary.slices)
    yield _slices("Split", summary.splits if len(summary.splits) > 1 else [])
    metrics = [
        (m.name, m.better, str(m.count), f"{m.mean:.4g}", "unknown" if m.bound_95 is None else f"{m.bound_95:.4g}")
        for m in summary.metrics
    ]
    yield Table(("Metric", "Better", "Cases", "Mean", "95% bound, worse side"), metrics)
    yield Items("Blocking failure modes", summary.blocking)
    yield Items("Warnings", summary.warnings)
    counted = f" over {summary.count} (a family counts once)" if any(row.family for row in cases) else ""
    errors = f", {count(len(tally['error']), 'error')}" if tally["error"] else ""
    reused = sum(row.agent_cached for row in cases), sum(row.score_cached for row in cases)
    lines = [
        f"{summary.task_class}: {len(tally['passed'])} of {count(len(cases), 'case')} passed{errors}.",
        f"Mean {number(summary.mean)}{counted}, 95% lower bound {_bound(summary.lower_bound_95)}.",
        f"Cost ${summary.cost_usd:.{6 if 0 < summary.cost_usd < 0.001 else 4}f}. "
        f"From the cache: {count(reused[0], 'result')}, {count(reused[1], 'score')}.",
        f"Run {summary.run_id} of agent {agent.id[:10]}, in {summary.isolation}.",
    ]
    if not summary.complete:
        lines.append("This run is filtered or incomplete, so it cannot support a promotion.")
    if tally["failed"]:
        lines.append(f"To see why a case failed: codegenie eval show {summary.run_id} --case ID")
    yield "\n".join(lines)


def verdict(found: Verdict) -> Iterator[Block]:
    figures = f"{count(found.count, 'held-out case')}, mean {number(found.mean)}"
    yield (
        f"{found.task_class}: the evidence {'supports' if found.sufficient else 'does not support'} "
        f"{found.target_tier}. The tier now is {found.tier}.\n"
        f"First attempts: {figures}, 95% lower bound {_bound(found.lower_bound_95)}."
    )
    yield Items("Unmet", found.reasons)
    yield Items("Recommended", [found.demotion] if found.demotion else [])
    yield Items(f"Changed since the run that earned {found.tier}", found.changed)
    yield Items("Notes", found.notes)
    if found.sufficient and found.tier != found.target_tier and not found.demotion:
        yield f'To change the tier, put tier = "{found.target_tier}" and earned_by = "{found.run_id}" in bench.toml.'


def comparison(found: Comparison) -> Iterator[Block]:
    outcome = "an improvement" if found.score.p_better <= stats.ALPHA else "no regression shown"
    yield f"{found.new} against {found.base}: {'a regression' if found.regression else outcome}."
    yield Items("Regressions", found.reasons)
    rows = [
        (p.name, str(p.count), f"{p.before:.3f}", f"{p.after:.3f}", f"{p.p_worse:.2g}", f"{p.p_better:.2g}")
        for p in (found.score, *found.metrics)
    ]
    yield Table(("Measure", "Pairs", "Before", "After", "p, worse", "p, better"), rows)
    for title, moved in (("Worse", found.worse), ("Better", found.better)):
        yield Table((title, "Before", "After"), [(m.id, number(m.before), number(m.after)) for m in moved[:_MOST_ROWS]])
    apart = [f"Not compared, being changed, an error or in one run only: {some(found.not_compared)}."]
    yield Items("Notes", found.notes + apart if found.not_compared else found.notes)


def checked(found: BenchCheck) -> Iterator[Block]:
    yield Items("Problems", found.problems)
    yield Items("Warnings", found.warnings)
    tried = f"{count(found.cases, 'case')}, {count(found.answers, 'answer')} tried"
    yield f"{found.task_class}: {tried}, {count(len(found.problems), 'problem')}."


def mined(found: "MiningReport") -> Iterator[Block]:
    by_reason: dict[str | None, list[str]] = {}
    for case in found.rejected:
        by_reason.setdefault(case.reason, []).append(case.id)
    yield Items("Rejected", [f"{some(names, 3)}: {reason}" for reason, names in by_reason.items()])
    yield Table(("Case", "Clears findings in"), [(case.id, some(case.packages)) for case in found.cases])
    yield Items("Warnings", found.warnings)
    yield (
        f"Of {count(found.commits, 'commit')} that touch a lockfile, {len(found.cases)} became cases, "
        f"{len(found.rejected)} were rejected and {found.known} are cases already. The rest cleared no finding."
    )
    if found.cases:
        yield f"Read each in {found.folder}, choose its split, and move it to cases/."


def inspected(found: CaseDetails) -> Iterator[Block]:
    row = found.case
    yield f"{row.id} in {found.run_id}: {row.status}, score {number(row.score)}. {remark(row)}".rstrip()
    yield Table(("Part", "Value"), [(name, f"{value:g}") for name, value in {**row.breakdown, **row.metrics}.items()])
    for place, repeat in enumerate(found.repeats, 1):
        gone = repeat.changed is None
        yield f"Repeat {place}: " + ("its result has left the cache." if gone else f"exit code {repeat.exit_code}.")
        texts = {
            "Declined": repeat.declined,
            "Changed": repeat.diff or "\n".join(repeat.changed or ()),
            "The agent's output": repeat.stdout,
            "The agent's errors": repeat.agent_log,
            "Checks and rubric": repeat.score_log,
        }
        yield from (f"{title}:\n{body.rstrip()}" for title, body in texts.items() if body and body.strip())
