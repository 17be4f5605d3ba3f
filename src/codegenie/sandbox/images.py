"""Builds container images and runs them, both inside the sandbox."""

import json
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import msgspec

from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, host
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Job, Run, View
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.secrets.redact import redact, short

EXTRA = "codegenie-extra"  # the name of a second build context, which is a builder's `extra` folder
_SETTINGS = ".config/containers"
_REFERENCE = r"\w[\w.:/@-]*"


def with_store(job: Job) -> Job:
    """Makes a job root, and gives buildah a store of its own in the job's home."""
    home = job.view.home_inside
    store, state = (json.dumps(str(home / name), ensure_ascii=False) for name in ("store", "run"))
    files = {
        "policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}',
        "registries.conf": 'unqualified-search-registries = ["docker.io"]\n',
        "storage.conf": f"[storage]\ngraphroot = {store}\nrunroot = {state}\n",
    }
    for name, text in files.items():
        put(job.view.home, f"{_SETTINGS}/{name}", text.encode())
    env = {"CONTAINERS_STORAGE_CONF": f"{home}/{_SETTINGS}/storage.conf", "BUILDAH_ISOLATION": "chroot"}
    return replace(job, as_root=True, env={**job.env, **env})


@dataclass(frozen=True)
class Image:
    config: dict[str, Any]  # in Docker's form
    mount: list[str]  # a command that prints the folder of its files


@dataclass(frozen=True)
class BuildResult:
    image: Image | None
    log: Run


class ImageFile(msgspec.Struct, frozen=True, array_like=True):
    """What an image has at one path."""

    kind: Literal["file", "folder", "link"]
    size: int = 0
    modified: int = 0
    target: str = ""  # of a link, as it is written


class Observation(msgspec.Struct, frozen=True):
    """What an image did when it was started."""

    bytes: int
    packages: int | None  # None if it has no database of them
    user: int
    files: dict[str, ImageFile]  # by absolute path, before it was started
    answers: list[tuple[int, str, int | None]]  # a port, a path, and the status if it spoke HTTP
    ended: int | None  # its exit code, if it ended by itself
    stopped: bool | None = None  # whether the stop signal ended it
    health: int | None = None
    smoke: int | None = None
    stop_code: int | None = None  # its exit code, if the stop signal ended it
    local: list[int] = []  # the ports that it has on the loopback alone
    libraries: dict[str, list[str]] = {}  # those that each module outside the system's folders asks for


@dataclass(frozen=True)
class ObservationPlan:
    """How to start an image, and what to ask of it."""

    seconds: float  # to wait for a port
    ports: Sequence[int]
    paths: Sequence[str]
    env: Mapping[str, str]
    smoke: str | None
    compared: bool = False  # every one of `ports` is waited for
    patient: bool = False  # it is given the whole grace period to stop, even with no handler


def observe(
    box: Sandbox, view: View, image: Image, plan: ObservationPlan, extend: Callable[[Job], Job]
) -> tuple[Observation | None, Run]:
    source = resources.files(__package__).joinpath("container.py").read_text()
    request = json.dumps({"mount": image.mount, "config": image.config, **vars(plan)})
    (report := view.home / "seen.json").unlink(missing_ok=True)
    argv = [str(bwrap.python()), "-I", "-S", "-c", source, request, str(report)]
    run = box.run(extend(_job(argv, view)))
    data = read_left_behind(report, 1 << 28) if run.ok else None
    return msgspec.json.decode(data, type=Observation) if data else None, run


def _job(argv: list[str], view: View, *readable: Path) -> Job:
    """A job that is shown buildah, and has mounts of its own even with no sandbox."""
    found = shutil.which("buildah")
    hidden = [Path(found)] if found and not bwrap.always_shown(Path(found)) else []
    path = [program.parent for program in hidden]
    return with_store(Job(["unshare", "--mount", *argv], view, path=path, readable=[*hidden, *readable]))


def _checked(name: str) -> str:
    if not re.fullmatch(_REFERENCE, name) or re.match(r"(?:dir|oci|\w+-(?:archive|daemon|storage)|tarball|sif):", name):
        raise Unavailable(f"{short(name, 80)} is not the name of an image in a registry")
    return name


def _last_line(text: str) -> str:
    return short(text.strip().rpartition("\n")[2], 300)


class Buildah:
    """Builds inside the sandbox. The user's own store and logins serve only to fetch bases; the build has neither."""

    sandboxed = True

    def __init__(self, box: Sandbox, view: View, offline: bool) -> None:
        self._box, self._view, self._offline = box, view, offline
        self.extra = box.folder("extra")
        self.version = re.sub(r" version| \(.*", "", host.ask("buildah", "--version").text)
        self._ids: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        self._local: dict[str, str] = {}

    def fetch(self, name: str) -> str:
        """Makes sure that a base image is at hand, and returns its digest."""
        if name in self._digests:
            return self._digests[name]
        policy = "never" if self._offline else "missing"
        pulled = host.ask("buildah", "pull", "--quiet", "--retry=0", f"--policy={policy}", _checked(name))
        if not pulled.ok:
            cause = "--offline keeps it from being pulled" if self._offline else _last_line(pulled.error)
            raise Unavailable(f"the base image {name} is not at hand ({cause}); get it with `buildah pull`")
        self._ids[name] = pulled.text.split()[-1]
        # `images` gives the digest that the tag has on every platform. `inspect` gives that of this one's part.
        listed = host.ask("buildah", "images", "--json", self._ids[name])
        if not listed.ok:
            raise Unavailable(f"buildah cannot describe {name} ({_last_line(listed.error)}); pull it again")
        self._digests[name] = json.loads(listed.text)[0]["digest"]
        return self._digests[name]

    def pinned(self, name: str) -> str | None:
        """The name with the image's digest, by which a build may now ask for it."""
        digest = self.fetch(name)
        pinned = f"{name}@{digest}"
        self._ids[pinned], self._digests[pinned] = self._ids[name], digest
        return pinned

    def base(self, name: str) -> Image:
        """A fetched image, ready to be run."""
        return self._opened(self.local_name(name))

    def local_name(self, name: str) -> str:
        """Copies a fetched image into the sandbox's store."""
        if (found := self._ids[name]) not in self._local:
            folder = self._box.folder("base")
            flags = ("--quiet", "--disable-compression", "--remove-signatures")
            pushed = host.ask("buildah", "push", *flags, found, f"dir:{folder}")
            if not pushed.ok:
                raise Unavailable(f"buildah cannot export {name} ({_last_line(pushed.error)})")
            self._local[found] = self._must("pull", "--quiet", f"dir:{folder}", readable=folder).split()[-1]
        return self._local[found]

    def build(
        self, text: str, stage: str | None, context: Path, ignores: Path | None, extend: Callable[[Job], Job]
    ) -> BuildResult:
        """Builds the Dockerfile `text`, which names bases by `local_name`. Each RUN gets what `extend` adds."""
        folder = self._box.folder("build")
        (folder / "Dockerfile").write_text(text, encoding="utf-8", errors="surrogateescape")
        given = extend(Job([], self._view))
        argv = ["buildah", "build", "--format=docker", "--pull-never", f"--iidfile={folder}/id"]
        argv += [f"--build-arg={name}={value}" for name, value in given.env.items()]
        argv += [f"--volume={path}:{path}:ro,nosuid,nodev" for path in given.readable]
        argv += [f"--volume={source}:{inside}:ro,nosuid,nodev" for inside, source in given.placed.items()]
        argv += [f"--build-context={EXTRA}={self.extra}"]
        argv += [f"--{flag}={value}" for flag, value in (("ignorefile", ignores), ("target", stage)) if value]
        job = _job([*argv, f"--file={folder}/Dockerfile", str(context)], self._view, *given.placed.values())
        run = self._box.run(extend(replace(job, writable=[folder, self.extra])))
        if not run.ok:
            return BuildResult(None, run)
        return BuildResult(self._opened((read_left_behind(folder / "id", 100) or b"").decode()), run)

    def _opened(self, image: str) -> Image:
        container = self._must("from", "--pull-never", image)
        config = json.loads(self._must("inspect", container))["Docker"]["config"]
        return Image(config or {}, ["buildah", "mount", container])

    def _must(self, *arguments: str, readable: Path | None = None) -> str:
        job = _job(["buildah", *arguments], self._view, *filter(None, [readable]))
        run = self._box.run(replace(job, separate_stdout=True))
        if not run.ok:
            raise Unavailable(f"buildah does not work in the sandbox ({run.stopped or _last_line(run.output)})")
        return run.stdout.decode(errors="replace").strip()


class Docker:
    """Has Docker's daemon build, outside the sandbox and with its own network. The result still runs inside."""

    sandboxed = False

    def __init__(self, box: Sandbox, view: View, offline: bool) -> None:
        self._box, self._view, self._offline = box, view, offline
        self.extra = box.folder("extra")
        self.version = f"docker {self._must('version', '--format={{.Server.Version}}')}"

    def fetch(self, name: str) -> str:
        if not host.ask("docker", "image", "inspect", _checked(name)).ok:
            if self._offline:
                raise Unavailable(f"the base image {name} is not at hand; get it with `docker pull`")
            self._must("pull", "--quiet", name)
        return self._registry_digest(name) or str(self._inspected(name)["Id"])

    def pinned(self, name: str) -> str | None:
        """The name with the image's digest. An image that was not pulled has none."""
        digest = self._registry_digest(name)
        return f"{name}@{digest}" if digest else None

    def base(self, name: str) -> Image:
        """A fetched image, ready to be run."""
        return self._opened(name)

    def _inspected(self, name: str) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self._must("image", "inspect", name))[0]
        return found

    def _registry_digest(self, name: str) -> str | None:
        """An image's digest in the repository that it is named by. It has one for each that it has been in."""
        repository = re.sub(r"^docker\.io/(?:library/)?|(?::[^/@]*)?(?:@.*)?$", "", name)
        pairs = (entry.partition("@") for entry in self._inspected(name).get("RepoDigests") or ())
        return next((digest for source, _, digest in pairs if source == repository), None)

    def local_name(self, name: str) -> str:
        return name

    def build(
        self, text: str, stage: str | None, context: Path, ignores: Path | None, extend: Callable[[Job], Job]
    ) -> BuildResult:
        folder = self._box.folder("build")
        (folder / "Dockerfile").write_text(text, encoding="utf-8", errors="surrogateescape")
        if ignores:
            (folder / "Dockerfile.dockerignore").write_bytes(read_left_behind(ignores, 1 << 20) or b"")
        endpoint = self._must("context", "inspect", "--format={{.Endpoints.docker.Host}}")
        empty = str(self._box.folder("docker"))
        without_logins = {"DOCKER_CONFIG": empty, "DOCKER_HOST": endpoint, "DOCKER_CONTEXT": ""}
        flags = [f"--iidfile={folder}/id", f"--file={folder}/Dockerfile", *([f"--target={stage}"] if stage else [])]
        answer = host.ask("docker", "build", *flags, str(context), env=without_logins)
        log = redact(f"{answer.text}\n{answer.error}")
        if not answer.ok:
            return BuildResult(None, Run(1, log, 0))
        return BuildResult(self._opened((folder / "id").read_text().strip()), Run(0, log, 0))

    def _opened(self, image: str) -> Image:
        files = self._view.home / self._box.folder("image").name
        container = self._must("create", image, "unused")
        try:
            self._must("export", f"--output={files}.tar", container)
        finally:
            self._must("rm", "--volumes", container)
        unpack = 'mkdir "$0" && tar --extract --numeric-owner --exclude=dev/* -f "$0.tar" -C "$0" && echo "$0"'
        return Image(self._inspected(image)["Config"] or {}, ["sh", "-c", unpack, str(files)])

    @staticmethod
    def _must(*arguments: str) -> str:
        if not (answer := host.ask("docker", *arguments)).ok:
            raise Unavailable(f"`docker {arguments[0]}` failed ({_last_line(answer.error)})")
        return answer.text


Builder = Buildah | Docker
BUILDERS: dict[str, type[Builder]] = {"buildah": Buildah, "docker": Docker}
