"""Runs jobs on this machine, for the local pool and for a Temporal worker alike."""

import posixpath
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

import msgspec
from blake3 import blake3
from msgspec.structs import replace

from codegenie import __version__, config
from codegenie.advisories import files
from codegenie.advisories.index import Index
from codegenie.advisories.source import ecosystems_to_sync, open_advisories
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import BadInput, Unavailable
from codegenie.fleet.job import IS_EMPTY, Job, JobResult, on_machine
from codegenie.fleet.packages import NOTHING
from codegenie.forges import hosts
from codegenie.forges.remotes import Branch, EmptyRepository, Refs, Remote, remote_of
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git, start_no_tools_after, try_git
from codegenie.sandbox.scratch import scratch_folder
from codegenie.sandbox.service import Service, open_service
from codegenie.secrets.redact import redact_values
from codegenie.tasks.options import Options


class Assignment(msgspec.Struct, frozen=True):
    """What the process that works on a repository is sent."""

    job: Job
    options: Options  # the job's, with the machine's
    basis: str
    unchanged: bool  # so only its pull requests are to be read


def digest_of(paths: Sequence[Path]) -> str:
    """A digest of the content of advisory files, wherever they lie."""
    digests = sorted(blake3().update_mmap(file).digest() for file in files.expand(paths))
    return blake3(b"".join(digests)).hexdigest()


def local_branch(repo: Repo, name: str) -> Branch:
    """A branch of the checkout. Its commit is empty if there is no such branch."""
    return Branch(name, try_git(repo.top, "rev-parse", "--verify", "--quiet", f"refs/heads/{name}").text, False)


def open_checkout(folder: Path) -> Repo:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder or a git URL; correct it in the list")
    if [entry.name for entry in folder.iterdir()] == [".git"]:
        commits = try_git(folder, "rev-list", "--all", "--max-count=1")
        if commits.ok and not commits.data:
            raise EmptyRepository(f"{folder} is empty; commit the project")
    return Repo.open(folder)


def _working_settings(repo: Repo) -> dict[str, bytes]:
    """The files that `fix` reads from the working tree, and so whose changes the commit does not show."""
    # Ignores lie beside a committed lockfile, and count even if git is told to ignore them.
    committed = git(repo.folder, "ls-tree", "-r", "-z", "--name-only", repo.commit).records
    ignores = (posixpath.join(folder, "osv-scanner.toml") for folder in set(map(posixpath.dirname, committed)))
    paths = {name: repo.folder / name for name in (str(config.REPO_CONFIG), *ignores)}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}


class Machine:
    def __init__(self, options: Options, say: Callable[[str], None]) -> None:
        self._options, self._say, self.user = options, say, config.load_user()
        hosts.keep_tokens_out(self.user, options)
        self._advisory_paths = [Path(path) for path in options.advisory_paths]
        self._lock = threading.Lock()
        self._last_digest: dict[str, str] = {}  # by the run for which it was found
        self._idle: list[tuple[Service, ExitStack]] = []

    def start(self, job: Job, cancelled: threading.Event) -> "Future[JobResult]":
        """Starts a job in a thread that does not keep this process from ending, which ends the job's process too."""
        future = Future[JobResult]()
        future.set_running_or_notify_cancel()

        def work() -> None:
            start_no_tools_after(cancelled)
            try:
                future.set_result(self._result(job, cancelled))
            except BaseException as error:  # noqa: BLE001
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future

    def _result(self, job: Job, cancelled: threading.Event) -> JobResult:
        """Runs a job. Whatever goes wrong becomes this repository's result."""
        try:
            with self._advisories(job) as (paths, digest):
                result = self._run(job, paths, digest, cancelled)
        except EmptyRepository:
            result = JobResult("skipped", IS_EMPTY, reading=NOTHING)
        except Exception as error:  # noqa: BLE001
            result = JobResult.of_error(error)
        return msgspec.convert(redact_values(msgspec.to_builtins(result)), JobResult)

    def _run(self, job: Job, advisories: Sequence[Path], digest: str, cancelled: threading.Event) -> JobResult:
        local = None if job.is_url else open_checkout(Path(job.repo))

        @cache
        def refs() -> Refs:
            return (remote_of(local, self.user) if local else Remote(job.repo, self.user.forges)).refs()

        def is_in_place(branch: Branch) -> bool:
            """The last result stands only while the branches that hold its fix are as it left them."""
            if branch.is_remote:
                return refs().branches.get(branch.name) == branch.commit
            return bool(local and branch.commit and local_branch(local, branch.name) == branch)

        commit, own = (local.commit, _working_settings(local)) if local else (refs().commit, {})
        options = replace(self._options, advisory_paths=(), offline=True)
        inputs = [__version__, digest, job.live_set, job.options, job.dry_run, job.settings, options, self.user, own]
        basis = blake3(msgspec.json.encode(redact_values(msgspec.to_builtins(inputs)), order="sorted")).hexdigest(16)
        unchanged = job.skip_at == (commit, basis) and all(map(is_in_place, job.branches))
        if unchanged and (job.opted_out or not job.options.open_pr):
            return JobResult("skipped", unchanged=True)
        paths = tuple(str(path.resolve()) for path in advisories)
        options = replace(on_machine(job.options, self._options), advisory_paths=paths, dry_run=job.dry_run)
        with self._service() as service:
            answer = service.ask(msgspec.json.encode(Assignment(job, options, basis, unchanged)), cancelled)
        return msgspec.json.decode(answer, type=JobResult)

    @contextmanager
    def _service(self) -> Iterator[Service]:
        """A process that works on repositories. One that has answered is kept for the next job."""
        try:
            service, stack = self._idle.pop()
            while not service.is_alive:
                stack.close()
                service, stack = self._idle.pop()
        except IndexError:
            stack = ExitStack()
            service = stack.enter_context(open_service("codegenie.fleet.work", "the process that worked on it"))
        with stack:
            yield service
            self._idle.append((service, stack.pop_all()))

    @contextmanager
    def _advisories(self, job: Job) -> Iterator[tuple[Sequence[Path], str]]:
        """The advisories that the job asks for, or else this machine's, with their digest."""
        own, sent = self._advisory_paths, job.advisories
        if sent and sent.files:
            with scratch_folder() as scratch:
                for number, (suffix, data) in enumerate(sent.files):
                    (scratch / f"{number}{'.zip' if suffix == '.zip' else '.json'}").write_bytes(data)
                yield [scratch], sent.digest
        elif sent:
            places = (paths for paths in (own, list(map(Path, sent.paths))) if paths and all(map(Path.exists, paths)))
            if not (found := next((paths for paths in places if digest_of(paths) == sent.digest), None)):
                raise BadInput(
                    "its --advisories are too large to send, and the worker does not have them; start each worker "
                    "with a copy, or leave the flag out so that workers use their own"
                )
            yield found, sent.digest
        else:
            yield own, self._digest(job)

    def _digest(self, job: Job) -> str:
        """The digest of this machine's advisories, found once a run. It syncs the index, so that no job need."""
        with self._lock:
            if job.run not in self._last_digest:
                self._last_digest = {job.run: self._find_digest() if job.options.task == VULN_REMEDIATION.name else ""}
            return self._last_digest[job.run]

    def _find_digest(self) -> str:
        paths, settings = self._advisory_paths, None if self._options.offline else self.user.advisories
        advisories = open_advisories(paths, settings, self._say)
        with closing(advisories.index) as index:
            if paths:
                return digest_of(paths) + _dates_of_feeds(index)
            try:
                advisories.require(ecosystems_to_sync(index))
            except Unavailable as error:
                self._say(f"warning: {error}")
            return index.digest() + _dates_of_feeds(index)


def _dates_of_feeds(index: Index) -> str:
    return "".join(map(str, index.exploits.ages.values()))
