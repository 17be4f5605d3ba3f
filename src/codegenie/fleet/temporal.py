"""Runs jobs on Temporal: one workflow for each repository, with the per-repository function as its one activity."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace
from temporalio import activity, workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory, WorkflowAlreadyStartedError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from codegenie.errors import BadInput, Exit, Unavailable
from codegenie.fleet import payloads
from codegenie.fleet.job import VERSION, Job, JobResult, SentAdvisories
from codegenie.fleet.machine import Machine
from codegenie.fleet.run import Submit
from codegenie.forges.remotes import Pushed
from codegenie.ledger.memory import MemoryEntry, digest
from codegenie.sandbox.host import end_tools
from codegenie.secrets.redact import remember_secret, short

_NAME = "codegenie-repository"
_LONGEST = timedelta(hours=12)
_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30), maximum_attempts=20)  # mostly for lost workers
_TRIES_WHEN_UNAVAILABLE = 3
_CONNECT_SECONDS = 20


@dataclass(frozen=True)
class Server:
    address: str
    queue: str
    heartbeat_seconds: float

    async def connect(self) -> Client:
        """Connects, with the namespace, TLS and API key from Temporal's own variables and profiles."""
        try:
            options = ClientConfig.load_client_connect_config()
            remember_secret(options.get("api_key") or "")
            async with asyncio.timeout(_CONNECT_SECONDS):
                client = await Client.connect(**{**options, "target_host": self.address})  # type: ignore[arg-type]
                await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        except (RuntimeError, ValueError, OSError, RPCError) as error:
            raise self.lost(error) from error
        return client

    def lost(self, error: Exception) -> Unavailable:
        cause = short(str(error) or "it does not answer", 300)
        return Unavailable(f"Temporal at {self.address} cannot be used ({cause}); check HOST:PORT, and that it is up")


@workflow.defn(name=_NAME)
class _Repository:
    @workflow.run
    async def run(self, job: str, heartbeat_seconds: float) -> str:
        result: str = await workflow.execute_activity(
            _NAME,
            job,
            start_to_close_timeout=_LONGEST,
            heartbeat_timeout=timedelta(seconds=heartbeat_seconds),
            retry_policy=_RETRIES,
        )
        return result


@contextmanager
def pool(
    server: Server, recipes: list[MemoryEntry], advisories: SentAdvisories | None, say: Callable[[str], None]
) -> Iterator[Submit]:
    """Submits jobs as workflows. They outlive this process, and the same command finds them again."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    client = asyncio.run_coroutine_threadsafe(server.connect(), loop).result()
    asyncio.run_coroutine_threadsafe(_warn_if_idle(client, server, say), loop).result()

    def submit(job: Job) -> "Future[JobResult]":
        job = replace(job, recipes=recipes, advisories=advisories)
        return asyncio.run_coroutine_threadsafe(_run_job(client, server, job), loop)

    try:
        yield submit
    finally:
        asyncio.run_coroutine_threadsafe(_stop_waiting(), loop).result()


async def _stop_waiting() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


async def _warn_if_idle(client: Client, server: Server, say: Callable[[str], None]) -> None:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=server.queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    try:
        pollers = (await client.workflow_service.describe_task_queue(request)).pollers
    except RPCError as error:
        raise server.lost(error) from error
    if not pollers:
        say(f"No worker is on the queue {server.queue} yet; waiting for a `codegenie fleet worker`")


async def _run_job(client: Client, server: Server, job: Job) -> JobResult:
    """Runs a job's workflow. A result left for an earlier submitter is used once a worker sees that it stands."""
    if not job.is_url:
        return JobResult.of_error(BadInput("workers share no disk with this machine; list it by its git URL"))
    name, number, waiting = f"codegenie-{job.run}-{digest(payloads.pack_job(job))[:16]}", 0, None
    pushed: Pushed | None = None  # by any of this run's workflows
    while True:
        number += 1
        asked = job
        if waiting:
            skip_at = (waiting.commit, waiting.basis)
            asked = replace(job, skip_at=skip_at, closed=waiting.closed, branches=waiting.branches)
        try:
            is_new = await _start(client, server, f"{name}-{number}", asked)
            done = await _wait(client, f"{name}-{number}")
        except RPCError as error:
            raise server.lost(error) from error
        pushed = done.pushed or pushed
        if is_new:
            return replace(waiting if waiting and done.unchanged else done, pushed=pushed)
        if not done.unchanged:
            waiting = done if done.status != "failed" else None


async def _start(client: Client, server: Server, id: str, job: Job) -> bool:
    try:
        await client.start_workflow(
            _NAME,
            args=[payloads.pack_job(job), server.heartbeat_seconds],
            id=id,
            task_queue=server.queue,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            execution_timeout=2 * _LONGEST,
            task_timeout=timedelta(seconds=min(server.heartbeat_seconds, 10)),
            static_summary=job.repo,
        )
    except WorkflowAlreadyStartedError:
        return False
    return True


async def _wait(client: Client, id: str) -> JobResult:
    try:
        return payloads.unpack(await client.get_workflow_handle(id).result(), JobResult)
    except WorkflowFailureError as error:
        cause = error.cause.__cause__ or error.cause
        return JobResult.of_error(Unavailable(f"Temporal gave up on it ({short(str(cause))}); see the workflow {id}"))
    except BadInput as error:
        return JobResult.of_error(error)


def serve(server: Server, machine: Machine, jobs: int, say: Callable[[str], None]) -> None:
    """Works on jobs until a signal comes. Jobs that are under way then go back to the queue."""

    @activity.defn(name=_NAME)
    async def work(packed: str) -> str:
        try:
            job = _accepted(packed)
        except BadInput as error:
            return payloads.pack_result(JobResult.of_error(error))
        info, cancelled = activity.info(), threading.Event()
        say(f"Working on {job.repo}, attempt {info.attempt}" if info.attempt > 1 else f"Working on {job.repo}")
        running = asyncio.wrap_future(machine.start(job, cancelled))
        try:
            while not running.done():
                activity.heartbeat()
                await asyncio.wait([running], timeout=0.25)
        finally:
            cancelled.set()
        done = running.result()
        if info.attempt > 1:
            done = replace(done, pushed=done.pushed or _found_pushed(job, done))
        say(f"{job.repo}: {done.status} ({short(done.reason)})" if done.reason else f"{job.repo}: {done.status}")
        if done.exit_code == Exit.UNAVAILABLE and info.attempt < _TRIES_WHEN_UNAVAILABLE:
            raise ApplicationError(short(done.reason or ""), category=ApplicationErrorCategory.BENIGN)
        return payloads.pack_result(done)

    async def main() -> None:
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stopping.set)
        async with Worker(
            await server.connect(),
            task_queue=server.queue,
            workflows=[_Repository],
            activities=[work],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,  # so that no workflow waits for the worker that last had it
            max_concurrent_activities=jobs,
            max_heartbeat_throttle_interval=timedelta(seconds=server.heartbeat_seconds / 4),
            debug_mode=True,  # its two-second deadlock check misfires on a machine that tests keep busy
        ):
            say(f"Taking up to {jobs} at a time from the queue {server.queue} at {server.address}")
            await stopping.wait()

    asyncio.run(main())
    end_tools()


def _found_pushed(job: Job, done: JobResult) -> Pushed | None:
    """The push that a lost attempt may have made, which leaves the next attempt nothing to push."""
    name = done.summary.branch if done.summary else None
    return next((Pushed(job.repo, branch.name, branch.commit) for branch in done.branches if branch.name == name), None)


def _accepted(packed: str) -> Job:
    """Unpacks a job. Whatever it says, a worker calls no model and uses no recipe but the job's."""
    job = payloads.unpack(packed, Job)
    if job.version > VERSION or not job.is_url:
        raise BadInput(f"the worker takes git URLs, in jobs up to version {VERSION}; give it the submitter's codegenie")
    settings = replace(job.settings, model=None)
    return replace(job, settings=settings, options=replace(job.options, model=None), recipes=job.recipes or [])
