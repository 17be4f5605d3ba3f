"""Finds which of the old image's paths belong to the service, and so are carried into the new image."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction
from codegenie.gather.probes.runtime.dockerfiles import StageCopy, absolute
from codegenie.gather.probes.runtime.shell_syntax import program
from codegenie.tasks.distroless.dockerfile import Declined, Edits, Words
from codegenie.tasks.distroless.leftovers import SCRATCH, Leftovers, within
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.system import SHARED_FOLDER

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"

_OF_THE_SYSTEM = re.compile(
    r"/(?:dev|proc|root|var/(?:cache|lib)/ap[kt]|usr/share/(?:keyrings|man))(?:/|$)"
    r"|/etc/(?:ap[kt]|passwd|group|sudoers|pip|ssh)\b|/usr(?:/local)?/lib/python"
)
_INSTALLS_HERE = re.compile(
    r"(?!.* (?:-g|--global|--prefix|--cwd)\b)(?:p?npm (?:-\S+ )*(?:ci|i|install|clean-install)\b|yarn(?: install| -|$))"
)
_WRITTEN_TO = re.compile(
    r"(?:^curl.* (?:-[a-zA-Z]*o|--output)|^wget.* -[a-zA-Z]*[OP]|^unzip.* -d|^install.* -\w*d.*|^git clone .*"
    r"|pip.* (?:-t|--target)|nltk\.downloader.* -d)[ =](/[^\s$]+)(?!\S)"
)
_OF_A_TOOL = re.compile(r"/(?:usr/(?:local/)?)?(?:s?bin|lib(?:32|64|exec)?)(?:/|$)|/etc/localtime")
_UNPACKS = re.compile(r"(?:gunzip|bunzip2|unxz|(?:gzip|bzip2|xz) -\w*d\w*) ")


@dataclass(frozen=True)
class Carried:
    paths: list[str]  # each once, and none that is inside another
    links: list[str]  # those of `paths` that must stay symbolic links


def can_be_carried(path: str) -> bool:
    return not (SHARED_FOLDER.fullmatch(path) or _OF_THE_SYSTEM.match(path))


def paths(plan: Plan, edits: Edits, more: list[str], known_links: Mapping[str, str]) -> Carried:
    """The paths that the build makes, and `more`. Raises Declined for what cannot be carried.

    `known_links` has the target of each path of `more` that is a link.
    """
    file, found, workdir, links = plan.file, list[str](), "/", dict(known_links)
    needed = set(plan.start.words)  # in a scratch folder, the rest is taken for the build's leavings
    copies = {copy.line: copy for copy in file.shipped_copies}
    for stage in file.shipped:
        for step in file.steps([stage]):
            if step.line in copies and edits.current(step) and not _is_replaced(step, edits):
                found += _copied(plan, copies[step.line])
            if step.keyword == "WORKDIR":
                workdir = absolute(workdir, plan.service.expand(step.arguments))
                if "$" not in workdir:
                    found.append(workdir)
            here = workdir
            for words in (words for each, words in file.commands([stage]) if each is step):
                named = [plan.service.expand(word) for word in words[1:] if not word.startswith("-")]
                named = [absolute(here, word) for word in named if "$" not in word]
                if words[0] == "cd" and named:
                    here = named[0]
                if program(words) in ("rm", "rmdir", "mv"):
                    gone = named[:-1] if program(words) == "mv" else named
                    found = [p for p in found if not any(within(p, each) or fnmatchcase(p, each) for each in gone)]
                if _UNPACKS.match(" ".join(words)) and not any(re.match(r"-\w*c", word) for word in words):
                    found = [re.sub(r"\.(?:gz|bz2|xz)$", "", path) if path in named else path for path in found]
                if program(words) in ("mkdir", "ln"):
                    needed.update(named)
                has_manifest = any(fnmatchcase(absolute(here, "package.json"), path) for path in found)
                if has_manifest and _INSTALLS_HERE.match(" ".join(words)):
                    found.append(absolute(here, "node_modules"))
                made = _made(tuple(map(plan.service.expand, words)), here)
                if program(words) == "ln" and len(named) == 2 and any(re.match(r"-\w*s|--sym", w) for w in words):
                    target = plan.service.expand(next(word for word in words[1:] if not word.startswith("-")))
                    links |= {path: target for path in made if path not in found}
                found += [path for path in made if not _OF_A_TOOL.match(path)]
            if step.keyword == "RUN":
                found += re.findall(r">>?\s*(/[\w./-]+)(?!\S)", step.script)
        workdir = stage.workdir or workdir
    for place in (workdir, plan.start.workdir, *(word for word in plan.start.words if word.startswith("/")), *more):
        if within(place, "/root") or place.startswith("$"):
            why = "which only root may enter" if place[0] == "/" else "whose value is not known"
            line = _line_of(plan, "/root" if place[0] == "/" else place)
            raise file.declined(f"The service's files are in {place}, {why}; use a folder such as /app.", line)
    leftovers = Leftovers(plan.service)
    found = [path for path in (workdir, *found) if path not in plan.start.through]
    _check_none_is_lost(plan, leftovers, found)
    found = [
        path
        for path in filter(can_be_carried, found)
        if not (SCRATCH.match(path) and leftovers.has(path))
        or path in needed
        or (workdir != "/" and within(path, workdir))
    ]
    found = list(dict.fromkeys([*more, *found]))
    found = [path for path in found if not any(other != path and within(path, other) for other in found)]
    # Where a link leads to a file that stays behind, the builder's copy of that file takes its place.
    targets = {path: absolute(posixpath.dirname(path), links[path]) for path in found if path in links}
    places = ("/dev", "/proc", *found)
    return Carried(found, [path for path, target in targets.items() if any(within(target, each) for each in places)])


def _check_none_is_lost(plan: Plan, leftovers: Leftovers, found: list[str]) -> None:
    """Raises Declined for a file of the service's in a place that cannot be carried."""
    for path in found:
        if within(path, "/root") and path != "/root" and not leftovers.has(path):
            reason = f"It puts {path} in /root, which only root may enter; use a folder such as /app."
            raise Declined(plan.file.path, _line_of(plan, "/root"), reason)
    for copy in plan.file.shipped_copies:
        if copy.stage is None and re.match(r"/usr(?:/local)?/lib/python", copy.target):
            reason = f"It adds files to the old Python's {copy.target}; copy them to a folder on PYTHONPATH."
            raise Declined(plan.file.path, copy.line, reason)


def _made(words: Words, here: str) -> list[str]:
    """The paths that a command writes outside `here`, the folder that it runs in."""
    named = [word for word in words[1:] if not word.startswith("-")]
    if program(words) in ("mkdir", "touch"):
        made = named
    elif program(words) in ("cp", "mv", "ln") and len(named) > 1:
        *sources, target = named
        made = [target]
        if posixpath.basename(target.rstrip("/")) == ".." or SHARED_FOLDER.fullmatch(absolute(here, target)):
            names = (posixpath.basename(source.rstrip("/")) for source in sources)
            made = [posixpath.join(target, name) for name in names if re.fullmatch(r"\.?\w[\w.-]*", name)]
    else:
        made = _WRITTEN_TO.findall(" ".join(words))
    return [absolute(here, path) for path in made if path.startswith(("/", "../")) and "$" not in path]


def _is_replaced(step: Instruction, edits: Edits) -> bool:
    """Whether a COPY has been replaced by a copy of the virtual environment."""
    return step.arguments.split()[-1] not in edits.current(step)


def _copied(plan: Plan, copy: StageCopy) -> Iterator[str]:
    target = copy.target.rstrip("/") or "/"
    if copy.image and re.search(r"/s?bin\b|^/uvx?$", target):  # a tool for the build
        return
    if not SHARED_FOLDER.fullmatch(target):
        yield target
        return
    service = plan.service
    for source in copy.sources:
        name, files = posixpath.basename(source), service.matching(service.folder, source) if copy.stage is None else []
        if plan.file.step_at(copy.line).keyword == "ADD" and re.fullmatch(r"[^:]*\.(?:tar(?:\.\w+)?|tgz)", source):
            raise Declined(plan.file.path, copy.line, f"It unpacks {source} into {target}; use a folder such as /app.")
        built_in = plan.file.stages[copy.stage].workdir if copy.stage is not None else None
        is_folder = name in ("", ".") or (built_in and absolute(built_in, source) in (built_in, f"{built_in}/dist"))
        if not is_folder and all(fnmatchcase(posixpath.basename(path), name) for path in files):
            yield posixpath.join(target, name)
            continue
        depth = len(list(filter(None, absolute(f"/{service.folder}", source.lstrip("/")).split("/"))))
        content = [posixpath.join(target, path.split("/")[depth]) for path in files if not service.is_ignored(path)]
        yield from content
        if not files or {"/bin", "/lib"} & set(content):
            reason = f"It mixes the service's files with the system's in {target}; copy them to a folder such as /app."
            raise Declined(plan.file.path, copy.line, reason)


def _line_of(plan: Plan, text: str) -> int:
    steps = plan.file.steps(plan.file.shipped)
    return next((step.line for step in steps if text in step.arguments), plan.file.final.line)
