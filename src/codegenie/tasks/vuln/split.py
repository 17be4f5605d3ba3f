"""Puts the projects' groups together into the pull requests that a run asks for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from codegenie.repair.contract import Assistant
from codegenie.tasks.delivery import hand_over
from codegenie.tasks.proposals import SHARED, Part, Split
from codegenie.tasks.request import Request
from codegenie.tasks.vuln import groups
from codegenie.tasks.vuln.groups import Group, GroupName
from codegenie.tasks.vuln.history import finding_key, flaw_key
from codegenie.tasks.vuln.moves import Reason
from codegenie.tasks.vuln.outcome import ProjectDone, ProjectStopped
from codegenie.tasks.vuln.report import Report, fields_of
from codegenie.tasks.vuln.survey import Survey, narrowed

FixProjects = Callable[[Request, Survey], Sequence[ProjectDone | ProjectStopped]]

_PASSING = (Reason.BASELINE_FAILS, Reason.NO_METADATA, Reason.FAILS_GATE, Reason.OUT_OF_TIME, Reason.TOO_NEW)


def split(
    request: Request,
    survey: Survey,
    done: Sequence[ProjectDone],
    whole: Report,
    again: FixProjects,
    assistant: Assistant | None,
) -> Split:
    """`again` fixes some findings in new sandboxes, for the projects that share files and so cannot be proved apart."""
    tried = [(name.redoes, part) for project in done for name, part in (project.parts or {}).items()]
    history = survey.history.without_limited({number for number, _ in tried} - {n for n, part in tried if part})
    room = groups.room(request.user.fix, history)
    every = [group for project in done for group in project.groups]
    parts, waiting = list[Part](), set[str]()
    for name in groups.ranked(every, history):
        own = [(project, group) for project in done for group in project.groups if group.name == name]
        has_room, pieces, linked = room > 0 or name.redoes is not None, list[ProjectDone](), list[Group]()
        for project, group in own:
            if has_room and project.parts is None:
                linked.append(group)
            elif not (has_room and project.parts and name in project.parts):
                waiting.update(map(finding_key, group.findings))
            elif piece := project.parts[name]:
                pieces.append(piece)
        if linked:
            pieces += _together(request, survey, linked, again)
        if pieces:
            parts.append(_part(name, [group for _, group in own], pieces, request, survey, whole))
            room -= 1 if name.redoes is None else 0
    if whole.revisions and not (every or history.taken()) and room > 0:  # a mend, which no finding asked for
        parts.append(Part(history.asked or SHARED, whole, asked=bool(history.asked)))
    reasons = (*_PASSING, Reason.BREAKS_TESTS) if assistant and assistant.halted else _PASSING
    passing = {flaw_key(finding) for finding in whole.remaining if finding.reason in reasons}
    return Split(
        parts,
        fixes={pull.number: keys for pull, keys in history.fixes.items()},
        kept=frozenset(pull.number for pull in history.kept),
        needed=frozenset(map(finding_key, survey.scan.findings)),
        obsolete=history.obsolete,
        closed={**history.closed_beyond_ranges, **history.closed},
        waiting=frozenset(waiting),
        undecided=frozenset(finding_key(finding) for finding in survey.scan.findings if flaw_key(finding) in passing),
        asked=history.asked,
    )


def _together(request: Request, survey: Survey, linked: Sequence[Group], again: FixProjects) -> list[ProjectDone]:
    request, settings = replace(request, splits=False), request.user.fix
    if any(group.offers for group in linked):
        engines = "ignore" if any(group.raises_runtime for group in linked) else settings.engines
        settings = structs.replace(settings, allow_unexercised=True, engines=engines)
        options = structs.replace(request.options, allow_untested=True)
        request = replace(request, options=options, user=structs.replace(request.user, fix=settings))
    outcomes = again(request, narrowed(survey, request, linked))
    done = [outcome for outcome in outcomes if isinstance(outcome, ProjectDone)]
    return done if len(done) == len(outcomes) and any(project.findings.fixed for project in done) else []


def _part(
    name: GroupName, own: Sequence[Group], pieces: list[ProjectDone], request: Request, survey: Survey, whole: Report
) -> Part:
    report = replace(whole, **fields_of(pieces, hand_over(request, [piece.revisions for piece in pieces])))
    assert whole.scan
    seen = {(f.file, f.pin, f.id): f for f in whole.scan.findings}  # these know where each package is imported
    living_on = [finding for piece in pieces for finding in piece.findings.remaining if finding.reason in Report.LIVING]
    # What no pull request fixes is told once, in the main one.
    is_main = name.topic in (SHARED, survey.history.asked) and not name.draft
    left = [finding for finding in whole.left if is_main and finding.reason not in (*Report.LIVING, Reason.CLOSED)]
    report = replace(
        report,
        fixed=[seen.get((f.file, f.pin, f.id), f) for piece in pieces for f in piece.findings.fixed],
        remaining=[*living_on, *left],
        offered=[],
        offered_because=[offer for group in own for offer in group.offers],
        unchecked=whole.unchecked if is_main else [],
        blockers=[],
        warnings=[warning for piece in pieces for warning in piece.warnings],
    )
    is_asked = bool(survey.history.asked) or any(p.asked and p.number == name.redoes for p in survey.history.limited)
    raised = tuple(sorted(set(map(groups.raised_key, report.out_of_range))))
    return Part(name.topic, report, name.draft, is_asked, raised, name.redoes)
