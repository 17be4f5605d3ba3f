"""The last step of every task: puts its commits on a branch or in a patch, and finds who owns the changed files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from codegenie.context import policy
from codegenie.errors import BadInput, Exit
from codegenie.repo import handoff
from codegenie.repo.handoff import Revision
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.report import Blocker, Owned
from codegenie.tasks.request import Request


@dataclass(frozen=True)
class Delivery:
    revisions: list[Revision]
    written: Mapping[str, bytes | None]
    owners: list[Owned] | None
    branch: str | None
    patch: str | None
    warnings: list[str]
    blockers: list[Blocker]
    exit_code: Exit

    @property
    def commits(self) -> list[str]:
        """The subjects of the revisions."""
        return [revision.message.partition("\n")[0] for revision in self.revisions]


def hand_over(request: Request, series: Iterable[Sequence[Revision]]) -> Delivery:
    """Stacks series of commits, each of which starts from the repository's commit and has files of its own."""
    commits: list[Revision] = []
    written: Mapping[str, bytes | None] = {}
    for revisions in series:
        for revision in revisions:  # a link stays as it is, and the file that it leads to changes
            own = {request.files.real_path(name): data for name, data in revision.files.items()}
            commits.append(Revision(revision.message, {**written, **own}))
        written = commits[-1].files if commits else {}
    owners, warnings = _owners(request, written) if written else ([], [])
    branch, patch, blockers, exit_code = None, None, [], Exit.DONE
    if request.patch and not request.options.dry_run:
        # An empty patch is written too, so that an earlier run's patch is not applied in its place.
        with scratch_folder() as scratch:
            handoff.to_patch(request.repo, written, request.patch, scratch)
        patch = str(request.patch) if commits else None
    elif commits and not (request.options.dry_run or request.splits):
        try:
            with scratch_folder() as scratch:
                branch, replaced = handoff.to_branch(request.repo, request.options.task, commits, scratch)
            if replaced:
                warnings.insert(0, moved_note(branch, replaced))
        except BadInput as error:
            reason = f"The changes passed, but the branch could not be made; --patch FILE needs none. {error}"
            blockers, exit_code = [Blocker(".", None, reason)], error.exit_code
    return Delivery(commits, written, owners, branch, patch, warnings, blockers, exit_code)


def moved_note(branch: str, replaced: str) -> str:
    return f"{branch} held an earlier run's commits, and has moved from {replaced[:10]}."


def _owners(request: Request, files: Iterable[str]) -> tuple[list[Owned] | None, list[str]]:
    try:
        owners_of, warnings = policy.owners(request.all_files)
    except BadInput as error:
        return None, [f"The owners are not known, since CODEOWNERS cannot be read: {error}."]
    if owners_of is None:
        return [], warnings
    return [Owned(file, owners_of(request.repo.path(file))) for file in sorted(files)], warnings
