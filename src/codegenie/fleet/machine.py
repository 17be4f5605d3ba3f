"""The per-repository function, as the local pool and Temporal's workers both call it."""

import posixpath
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

import msgspec
from blake3 import blake3

from codegenie import __version__, config
from codegenie.advisories import files
from codegenie.advisories.source import open_advisories
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES
from codegenie.errors import BadInput, Unavailable
from codegenie.fleet import branches, hosts
from codegenie.fleet.job import Done, Job, on_machine
from codegenie.fleet.remotes import Empty, Refs, Remote, remote_of
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git, start_no_tools_after, try_git
from codegenie.sandbox.scratch import scratch_folder
from codegenie.sandbox.service import Service, open_service
from codegenie.secrets.redact import redact_values
from codegenie.tasks.catalog import DEFAULT_TASK
from codegenie.tasks.options import Options


class Assignment(msgspec.Struct, frozen=True):
    job: Job
    options: Options  # the job's, with the machine's
    basis: str
    unchanged: bool  # so only its pull requests are to be read


def digest_of(paths: Sequence[Path]) -> str:
    """Of their content, wherever it lies."""
    digests = sorted(blake3().update_mmap(file).digest() for file in files.expand(paths))
    return blake3(b"".join(digests)).hexdigest()


def _checkout(folder: Path) -> Repo:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder or a git URL; correct it in the list")
    if [entry.name for entry in folder.iterdir()] == [".git"]:
        commits = try_git(folder, "rev-list", "--all", "--max-count=1")
        if commits.ok and not commits.data:
            raise Empty(f"{folder} is empty; commit the project")
    return Repo.open(folder)


def _working_settings(repo: Repo) -> dict[str, bytes]:
    """The files that `fix` reads from the working tree, and so whose changes the commit does not show."""
    # Ignores lie beside a committed lockfile, and count even if git is told to ignore them.
    committed = git(repo.folder, "ls-tree", "-r", "-z", "--name-only", repo.commit).records
    ignores = (posixpath.join(folder, "osv-scanner.toml") for folder in set(map(posixpath.dirname, committed)))
    paths = {name: repo.folder / name for name in (str(config.REPO_CONFIG), *ignores)}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}


class Machine:
    def __init__(self, flags: Options, say: Callable[[str], None]) -> None:
        self._flags, self._say, self.user = flags, say, config.load_user()
        hosts.keep_tokens_out(self.user, flags)
        self._advisory_paths = [Path(path) for path in flags.advisory_paths]
        self._lock = threading.Lock()
        self._looked_for: str | None = None  # the run
        self._own = ""
        self._idle: list[tuple[Service, ExitStack]] = []

    def start(self, job: Job, cancelled: threading.Event) -> "Future[Done]":
        """In a thread that does not keep this process from ending, which ends the job's process too."""
        future = Future[Done]()
        future.set_running_or_notify_cancel()

        def work() -> None:
            start_no_tools_after(cancelled)
            try:
                future.set_result(self._result(job, cancelled))
            except BaseException as error:  # noqa: BLE001
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future

    def _result(self, job: Job, cancelled: threading.Event) -> Done:
        """Whatever goes wrong is this repository's result."""
        try:
            with self._advisories(job) as (paths, digest):
                done = self._run(job, paths, digest, cancelled)
        except Empty:
            done = Done("skipped", "it is empty")
        except Exception as error:  # noqa: BLE001
            done = Done("failed").fail(error)
        return msgspec.convert(redact_values(msgspec.to_builtins(done)), Done)

    def _run(self, job: Job, advisories: Sequence[Path], digest: str, cancelled: threading.Event) -> Done:
        local = None if job.is_url else _checkout(Path(job.repo))

        @cache
        def refs() -> Refs:
            return (remote_of(local, self.user) if local else Remote(job.repo, self.user.forges)).refs()

        commit, own = (local.commit, _working_settings(local)) if local else (refs().commit, {})
        flags = msgspec.structs.replace(self._flags, advisory_paths=(), offline=True)
        inputs = [__version__, digest, job.live_set, job.flags, job.dry_run, job.settings, flags, self.user, own]
        basis = blake3(msgspec.json.encode(redact_values(msgspec.to_builtins(inputs)), order="sorted")).hexdigest(16)
        unchanged = job.skip_at == (commit, basis) and branches.are_in_place(job.branches, local, refs)
        if unchanged and (job.opted_out or not job.flags.open_pr):
            return Done("skipped", unchanged=True)
        paths = tuple(str(path.resolve()) for path in advisories)
        flags = msgspec.structs.replace(on_machine(job.flags, self._flags), advisory_paths=paths, dry_run=job.dry_run)
        with self._service() as service:
            answer = service.ask(msgspec.json.encode(Assignment(job, flags, basis, unchanged)), cancelled)
        return msgspec.json.decode(answer, type=Done)

    @contextmanager
    def _service(self) -> Iterator[Service]:
        """One that has answered is kept for the next job, until this process ends."""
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
        """The ones that the job asks for, or else this machine's, with their digest."""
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
        """Found once for each run. The index is synced first, so that the jobs do not each do it."""
        with self._lock:
            if self._looked_for != job.run:
                self._own = self._look() if job.flags.task == DEFAULT_TASK else ""
                self._looked_for = job.run
            return self._own

    def _look(self) -> str:
        paths, settings = self._advisory_paths, None if self._flags.offline else self.user.advisories
        advisories = open_advisories(paths, settings, self._say)
        with closing(advisories.index) as index:
            if paths:
                return digest_of(paths)
            try:
                advisories.require(ECOSYSTEM_NAMES)
            except Unavailable as error:
                self._say(f"warning: {error}")
            return index.digest()
