"""Which of the old image's paths belong to the service."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction
from codegenie.gather.probes.runtime.dockerfiles import StageCopy, absolute
from codegenie.gather.probes.runtime.shell_syntax import program
from codegenie.tasks.distroless.dockerfile import Declined, Edits
from codegenie.tasks.distroless.plan import Plan

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"

_SHARED = re.compile(
    r"/|/(?:usr(?:/local)?(?:/(?:s?bin|lib|share|etc))?|s?bin|lib|etc|var|opt|home|tmp|etc/ssl(?:/certs)?|var/(?:lib|log|run))"
)
_OF_THE_SYSTEM = re.compile(
    r"/(?:tmp|dev|proc|run|root|var/(?:cache|tmp|lib/apt)|usr/share/(?:keyrings|man))(?:/|$)"
    r"|/etc/(?:ap[kt]|passwd|group|sudoers|pip|ssh)\b|/usr(?:/local)?/lib/python"
)
_MADE_BY = re.compile(r"mkdir|touch|cp|mv|ln")
_WRITTEN_TO = re.compile(
    r"(?:^curl.* (?:-[a-zA-Z]*o|--output)|^wget.* -[a-zA-Z]*[OP]|^unzip.* -d|^install.* -\w*d.*|^git clone .*"
    r"|pip.* (?:-t|--target)|nltk\.downloader.* -d)[ =](/[^\s$]+)(?!\S)"
)
_OF_A_TOOL = re.compile(r"/(?:usr/(?:local/)?)?(?:s?bin|lib(?:32|64|exec)?)(?:/|$)|/etc/localtime")
_UNPACKS = re.compile(r"(?:gunzip|bunzip2|unxz|(?:gzip|bzip2|xz) -\w*d\w*) ")


def within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def paths(plan: Plan, edits: Edits, more: list[str]) -> list[str]:
    """Each once, and none that is inside another."""
    file, found, workdir = plan.file, list[str](), "/"
    copies = {copy.line: copy for stage in file.shipped for copy in stage.copies}
    for stage in file.shipped:
        for step in file.steps([stage]):
            if step.line in copies and edits.current(step) and not _is_replaced(step, edits):
                found += _copied(plan, copies[step.line])
            if step.keyword == "WORKDIR":
                workdir = absolute(workdir, plan.service.expand(step.arguments))
                found += [workdir] * ("$" not in workdir)
            here = workdir
            for words in (words for each, words in file.commands([stage]) if each is step):
                named = [plan.service.expand(word) for word in words[1:] if not word.startswith("-")]
                named = [absolute(here, word) for word in named if "$" not in word]
                if words[0] == "cd" and named:
                    here = named[0]
                if program(words) in ("rm", "mv"):
                    gone = named if program(words) == "rm" else named[:-1]
                    found = [p for p in found if not any(within(p, each) or fnmatchcase(p, each) for each in gone)]
                if _UNPACKS.match(" ".join(words)) and not any(re.match(r"-\w*c", word) for word in words):
                    found = [re.sub(r"\.(?:gz|bz2|xz)$", "", path) if path in named else path for path in found]
                if _MADE_BY.fullmatch(program(words)):
                    made = [plan.service.expand(word) for word in words[1:]]
                    made = made if program(words) in ("mkdir", "touch") else made[-1:]
                    made = [posixpath.normpath(path) for path in made if path.startswith("/") and "$" not in path]
                else:
                    made = list(map(posixpath.normpath, _WRITTEN_TO.findall(" ".join(map(plan.service.expand, words)))))
                found += [path for path in made if not _OF_A_TOOL.match(path)]
            if step.keyword == "RUN":
                found += re.findall(r">>?\s*(/[\w./-]+)(?!\S)", step.script)
        workdir = stage.workdir or workdir
    if workdir == "/" and "/package.json" in found:
        found.append("/node_modules")
    for place in (workdir, plan.start.workdir, *(word for word in plan.start.words if word.startswith("/")), *more):
        if within(place, "/root") or place.startswith("$"):
            why = "which only root may enter" if place[0] == "/" else "whose value is not known"
            raise Declined(
                file.path,
                _line_of(plan, "/root" if place[0] == "/" else place),
                f"The service's files are in {place}, {why}; use a folder such as /app.",
            )
    found = [
        path
        for path in (workdir, *found)
        if not (_SHARED.fullmatch(path) or _OF_THE_SYSTEM.match(path) or path in plan.start.through)
    ]
    if within(workdir, "/tmp") and workdir != "/tmp":
        found.append(workdir)
    found = list(dict.fromkeys([*more, *found]))
    return [path for path in found if not any(other != path and within(path, other) for other in found)]


def _is_replaced(step: Instruction, edits: Edits) -> bool:
    """By a copy of the virtual environment."""
    return step.arguments.split()[-1] not in edits.current(step)


def _copied(plan: Plan, copy: StageCopy) -> Iterator[str]:
    target = copy.target.rstrip("/") or "/"
    if copy.image and re.search(r"/s?bin\b|^/uvx?$", target):  # a tool for the build
        return
    if not _SHARED.fullmatch(target):
        yield target
        return
    service = plan.service
    for source in copy.sources:
        name, files = posixpath.basename(source), service.matching(service.folder, source) if copy.stage is None else []
        if plan.file.step_of(copy).keyword == "ADD" and re.fullmatch(r"[^:]*\.(?:tar(?:\.\w+)?|tgz)", source):
            raise Declined(plan.file.path, copy.line, f"It unpacks {source} into {target}; use a folder such as /app.")
        if name not in ("", ".") and all(fnmatchcase(posixpath.basename(path), name) for path in files):
            yield posixpath.join(target, name)
        elif files:  # a folder's content
            depth = len(list(filter(None, absolute(f"/{service.folder}", source.lstrip("/")).split("/"))))
            yield from (
                posixpath.join(target, path.split("/")[depth]) for path in files if not service.is_ignored(path)
            )
        else:
            raise Declined(
                plan.file.path,
                copy.line,
                f"It mixes the service's files with the system's in {target}; copy them to a folder such as /app.",
            )


def _line_of(plan: Plan, text: str) -> int:
    steps = plan.file.steps(plan.file.shipped)
    return next((step.line for step in steps if text in step.arguments), plan.file.final.line)
