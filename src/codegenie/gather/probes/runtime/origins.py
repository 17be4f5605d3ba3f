"""Traces a path in an image back through COPY and ADD to a file of the repository."""

import posixpath
from collections.abc import Container, Iterator, Sequence
from fnmatch import fnmatchcase

from codegenie.gather.probes.runtime.dockerfiles import Stage, StageCopy, lineage
from codegenie.repo.paths import folder_of, join, upwards

_MOST_PLACES = 200  # each copy between stages can multiply them


def _sources(copy: StageCopy, path: str) -> Iterator[str]:
    """The paths that a COPY may have taken `path` from. Each source is tried as a file and as a folder."""
    folder = copy.target.rstrip("/") + "/"
    for source in copy.sources:
        if path == copy.target:
            yield source
        elif path.startswith(folder):
            rest = path.removeprefix(folder)
            if fnmatchcase(rest, posixpath.basename(source)):
                yield posixpath.join(posixpath.dirname(source), rest)
            yield posixpath.join(source, rest)


def origin(stages: list[Stage], path: str, files: Container[str], contexts: Sequence[str] = ()) -> str | None:
    """The repository's file for a path in the final image. `contexts` defaults to the Dockerfile's folder and up."""
    places, contexts = [(stages[-1], path)], contexts or upwards(folder_of(stages[-1].file))
    for stage, wanted in places:
        for copy in (copy for each in lineage(stages, stage) for copy in reversed(each.copies) if not copy.image):
            for source in _sources(copy, wanted):
                if copy.stage is None:
                    if found := next((p for c in contexts if (p := join(c, source)) and p in files), None):
                        return found
                elif len(places) < _MOST_PLACES:
                    places.append((stages[copy.stage], posixpath.normpath(posixpath.join("/", source))))
    return None
