"""Tests a bench itself: its files, its size, and that its rubric tells right answers from wrong."""

import ast
import warnings
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec

from codegenie.config import SandboxSettings
from codegenie.errors import BadInput, Exit, explain
from codegenie.eval import digests, runner, shipped, stats
from codegenie.eval.bench import Bench, Case, problems_of, some, well_formed
from codegenie.eval.stages import Stages, open_stages
from codegenie.proof.excerpt import failing_lines
from codegenie.sandbox.job import Cancelled
from codegenie.scan.render import count

Progress = Callable[[str], None]

_ANSWERS = {
    "reference.patch": 'git apply --allow-empty --whitespace=nowarn "$CODEGENIE_EXPECTED/reference.patch"',
    "refusal.txt": 'cat "$CODEGENIE_EXPECTED/refusal.txt" > "$CODEGENIE_DECLINE"',
}


class BenchCheck(msgspec.Struct, frozen=True):
    """What `eval check` found in one bench. These fields are the JSON output."""

    task_class: str
    cases: int
    answers: int
    problems: list[str]
    warnings: list[str]
    exit_code: Exit


class Problem(NamedTuple):
    text: str
    code: Exit = Exit.SOMETHING_LEFT


class ScriptedAnswer(NamedTuple):
    """A scripted answer to a case, which the rubric should pass if it is `right` and fail otherwise."""

    case: Case
    name: str
    command: str
    right: bool


def benches(root: Path) -> list[str]:
    marks = ("bench.toml", "rubric.py", "cases")
    if names := sorted({path.parent.name for mark in marks for path in root.glob(f"[!.]*/{mark}")}):
        return names
    ours = f", or one of ours with --task-class ({', '.join(shipped.names())})" if root == shipped.USUAL_ROOT else ""
    raise BadInput(f"{root} holds no bench; name the benches' folder with --bench-root{ours}")


def check(
    root: Path,
    name: str,
    globs: Sequence[str],
    user: SandboxSettings,
    jobs: int,
    today: date,
    say: Progress,
    isolation: str = "bwrap",
) -> BenchCheck:
    """Checks one bench. `globs` choose the cases whose answers are tried; the files of every case are checked."""
    try:
        bench = Bench(root, name)
    except BadInput as error:
        return BenchCheck(name, 0, 0, [str(error)], [], Exit.BAD_INPUT)
    everything = bench.cases()
    cases, unusable = well_formed(everything), [*bench.missing(), *_not_python(bench)]
    too_small, too_small_later = _size_shortfalls(bench, cases)
    problems = [Problem(text, Exit.BAD_INPUT) for text in (*unusable, *problems_of(everything))]
    problems += map(Problem, [*_shared_between_splits(cases), *too_small, *_missing_references(cases)])
    problems += _unsigned(bench, cases)
    cautions = [*too_small_later, *bench.stale(cases, today), *copies(cases), *_untried(bench, cases)]
    chosen = well_formed(runner.select(bench, everything, globs))
    tried = [] if unusable else [answer for case in chosen for answer in answers(bench, case)]
    if tried:
        problems += filter(None, _try_all(bench, tried, user, jobs, say, isolation))
    code = max((problem.code for problem in problems), default=Exit.DONE)
    return BenchCheck(bench.name, len(everything), len(tried), [problem.text for problem in problems], cautions, code)


def _unsigned(bench: Bench, cases: list[Case]) -> list[Problem]:
    try:
        return [Problem(text) for text in problems_of(bench.curated([*cases]))]
    except BadInput as error:
        return [Problem(str(error), Exit.BAD_INPUT)]


def _missing_references(cases: list[Case]) -> list[str]:
    """Once one case has a right answer, every case needs one."""
    advice = "or refusal.txt is missing; add a right answer, so that the rubric can be tested"
    lacking = [f"{case.expected / 'reference.patch'} {advice}" for case in cases if not reference(case)]
    return lacking if len(lacking) < len(cases) else []


def _untried(bench: Bench, cases: list[Case]) -> Iterator[str]:
    if cases and not any(map(reference, cases)):
        yield "No case has expected/reference.patch or refusal.txt, so no right answer was tried."
    if not bench.settings.known_bad:
        yield "bench.toml has no [[known_bad]], so no wrong answer was tried."
    tags = {tag for case in cases for tag in case.settings.tags}
    for bad in bench.settings.known_bad:
        if bad.tags and tags.isdisjoint(bad.tags):
            yield f"The known-bad answer {bad.name} has no case with one of its tags."


def _not_python(bench: Bench) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(bench.code.get("rubric.py", b""))
    except SyntaxError as error:
        yield f"{bench.folder / 'rubric.py'}, line {error.lineno or 1}, is not valid Python ({error.msg}); correct it"


def reference(case: Case) -> str:
    """A command that gives the right answer, or "" if the case has none."""
    return " && ".join(command for name, command in _ANSWERS.items() if (case.expected / name).is_file())


def answers(bench: Bench, case: Case) -> Iterator[ScriptedAnswer]:
    if right := reference(case):
        yield ScriptedAnswer(case, "the reference answer", right, True)
    for bad in bench.settings.known_bad:
        if (not bad.tags or set(bad.tags) & set(case.settings.tags)) and (right or not bad.after_reference):
            command = f"{right} || exit\n{bad.command}" if bad.after_reference else bad.command
            yield ScriptedAnswer(case, f"the known-bad answer {bad.name}", command, False)


def _try_all(
    bench: Bench, tried: Sequence[ScriptedAnswer], user: SandboxSettings, jobs: int, say: Progress, isolation: str
) -> list[Problem | None]:
    with open_stages(bench, user, isolation, say) as stages, runner.workers(stages.box, jobs) as pool:

        def work(answer: ScriptedAnswer) -> Problem | None:
            try:
                problem, code = problem_with(stages, answer), Exit.SOMETHING_LEFT
            except Cancelled:
                raise
            except Exception as error:  # noqa: BLE001 (it becomes the answer's problem)
                cause, code = explain(error)
                problem = f"could not be scored: {cause}"
            expected = "passes" if answer.right else "fails, as it should"
            say(f"{answer.case.id}: {answer.name} {'is a problem' if problem else expected}")
            return Problem(f"{answer.case.id}: {answer.name} {problem}", code) if problem else None

        return list(pool.map(work, tried))


def problem_with(stages: Stages, answer: ScriptedAnswer) -> str | None:
    left, run, _ = stages.act(answer.case, answer.command, sees_answers=True)
    if left.stopped or not run.ok:
        cause = left.stopped or f"exit code {run.code}"
        return f"could not be given ({cause}); correct it:\n{failing_lines(run.output)}"
    judged = stages.judge(answer.case, left)
    if judged.score.passed == answer.right:
        return None
    if not answer.right:
        return "passes, so the rubric or the checks are too lax"
    modes = f" ({', '.join(judged.score.failure_modes)})" if judged.score.failure_modes else ""
    return f"fails{modes}. {judged.reason or ''}\n{failing_lines(judged.first_failure or judged.log)}".rstrip()


def _size_shortfalls(bench: Bench, cases: list[Case]) -> tuple[list[str], list[str]]:
    """The tiers that the bench is too small for: those up to the next one, which are problems, and higher ones."""
    own = bench.settings
    have = len(stats.units((case.id, case.settings.family, 1) for case in cases if case.held_out))
    names = [name for name, _ in own.ladder()]
    following = names.index(own.tier) + 1 if own.tier in names else 0
    near, far = list[str](), list[str]()
    for place, (name, tier) in enumerate(own.ladder()):
        held = f"{count(have, 'held-out case')}, with a family counted once"
        if have < tier.min_cases:
            text = f"Too few cases: {name} needs {tier.min_cases} (min_cases), and the bench has {held}; add some"
        elif (best := stats.lower_bound([1] * have)) < tier.lower_bound:
            text = f"Too few cases: {name} needs a bound of {tier.lower_bound:g}, and {held}, give {stats.shown(best)}"
        else:
            continue
        if place <= following:
            near.append(text)
        else:
            far.append(text)
    return near, far


def _grouped(cases: list[Case], key: Callable[[Case], str | None]) -> list[list[Case]]:
    groups: dict[str | None, list[Case]] = {}
    for case in cases:
        groups.setdefault(key(case), []).append(case)
    return [group for name, group in groups.items() if name and len(group) > 1]


def _same_work(case: Case) -> str:
    return digests.digest(case.content, case.settings.instructions)


def _shared_between_splits(cases: list[Case]) -> Iterator[str]:
    for group in _grouped(cases, _same_work):
        if where := _in_several_splits(group):
            yield f"Duplicates across splits: {where} have the same input; remove one, or put them in one split"
    for group in _grouped(cases, lambda case: case.settings.family):
        if where := _in_several_splits(group):
            yield f"The family {group[0].settings.family} is in several splits: {where}; put it in one"


def _in_several_splits(group: list[Case]) -> str | None:
    splits = {case.settings.split: case.id for case in group}
    return " and ".join(f"{name} ({split})" for split, name in splits.items()) if len(splits) > 1 else None


def copies(cases: list[Case]) -> Iterator[str]:
    """Warnings about held-out cases that are the same work, and yet count as separate evidence."""
    for group in _grouped([case for case in cases if case.held_out], _same_work):
        if len(stats.units((case.id, case.settings.family, 1) for case in group)) > 1:
            yield f"{some([case.id for case in group])} have the same input and count apart; give them one `family`."
