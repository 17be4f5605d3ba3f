"""Compares the files and variables of the two built images, and finds what the new one lacks."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from codegenie.gather.words import joined
from codegenie.sandbox.images import ImageFile
from codegenie.tasks.distroless.carry import can_be_carried
from codegenie.tasks.distroless.leftovers import Leftovers, within
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.rebase import pip_targets, prefixes
from codegenie.tasks.distroless.rewrite import Rewritten
from codegenie.tasks.distroless.survey import ZONEINFO, Contents

_SYSTEM_FOLDERS = re.compile(r"/(?:usr/(?!local/|src/)|var/(?:lib|cache|log|spool)/|(?:etc|lib\w*|run)/)")
# What a base has here is its system and its runtime, for which the target has its own.
_OF_ANY_BASE = re.compile(r"/(?!usr/local/share/ca-certificates/|usr/src/|var/www/)(?:usr|var|etc|lib\w*|run|tmp)/")
_PACKAGE_DATABASE = re.compile(r"/var/lib/(?:dpkg|rpm)/|.*/apk/db/")
_INSTALLED_OR_CACHED = re.compile(r"/(?:node_modules|site-packages|\.?cache)/|\.(?:dist|egg)-info/")
_LIBRARY_FOLDERS = re.compile(r"/(?:usr/(?:local/)?)?lib\w*/")
_NOT_FOUND_IF_COPIED = re.compile(rf"/home/|{_LIBRARY_FOLDERS.pattern}")
_SYSTEM_DATA = re.compile(r"/(?:etc|usr/(?:local/)?(?:share|lib|etc))/(?!.*[-_](?:release|version)$)")
_DESCRIBES_THE_BASE = re.compile(
    r"(?i)PATH|HOME|LANG|LC_ALL|GPG_KEY|DEBIAN_FRONTEND|SSL_CERT_FILE|container|.*_(?:VERSION|SHA256)"
    r"|(?:PYTHON_GET_PIP|PIP|UV|POETRY|NPM_CONFIG)_.*"
)
_MOST_LINKS = 40


def resolved(files: Mapping[str, ImageFile], path: str) -> str | None:
    """Where a path leads in an image, through its links. None if nothing is there."""
    here, pending, links = "/", path.split("/")[::-1], 0
    while pending:
        here = posixpath.normpath(posixpath.join(here, pending.pop()))
        if here == "/":
            continue
        if (entry := files.get(here)) is None or links > _MOST_LINKS:
            return None
        if entry.kind == "link":
            here, links = "/" if entry.target.startswith("/") else posixpath.dirname(here), links + 1
            pending += entry.target.split("/")[::-1]
    return here


def _unversioned(path: str) -> str:
    return re.sub(r"(?<=\.so)[.\d]+$", "", posixpath.basename(path))


@dataclass(frozen=True)
class Comparison:
    plan: Plan  # of the Dockerfile as it was
    rewritten: Rewritten
    base: Contents  # of the old image
    old: Contents
    new: Contents
    mounted: Sequence[str]  # what the sandbox showed to the build

    def losses(self) -> Iterator[str]:
        """Each kind of thing that the new image lacks, with the next step."""
        if self.lost_files:
            cure = "have the build put them in a folder such as /app, or delete them if the service does not need them"
            if any(re.match(r"/(?:root|home)/", path) for path in self.lost_files):
                cure = "set ENV HOME=/home/app before the step that makes them, or delete them if they are not needed"
            yield f"the new image lacks files that the old one has: {joined(self.lost_files, 5)}; {cure}"
        if wanted := sorted({*self._named_files(), *self._link_targets()}):
            yield f"the new image lacks {joined(wanted, 5)}, which the service names; ship that with the service"
        for module, library in self._libraries():
            yield f"the new image lacks {library}, which {module} needs; use a build that brings its own"
        for name in self.plan.overrides.programs:
            if not self._has_program(name):
                yield f"the new image lacks {name}, which a deployment runs in it; add it to the service's packages"
        dropped = self.old.env.keys() - self.new.env
        if names := sorted(name for name in dropped if not _DESCRIBES_THE_BASE.fullmatch(name)):
            yield f"the new image lacks variables that the old base sets: {joined(names, 5)}; set them with ENV"
        if self._lost_its_zone():
            yield "the new image lacks the old one's /etc/localtime; name the zone with ENV TZ"
        if self.plan.runtime == "python" and ZONEINFO in self.old.files and ZONEINFO not in self.new.files:
            yield f"the new image lacks {ZONEINFO}; install tzdata in the Dockerfile, and check the target's `zoneinfo`"

    @cached_property
    def lost_files(self) -> list[str]:
        return sorted(path for path in self.old.files if self._is_lost(path))

    def to_carry(self) -> list[str]:
        """The paths whose copies would bring back all of `lost_files`. Empty if any of those cannot be copied."""
        found = []
        for path in self.lost_files:
            if self._is_carried(path) or _NOT_FOUND_IF_COPIED.match(path) or not can_be_carried(path):
                return []
            if self.base.files.get(path) == self.old.files[path]:
                return []
            while (parent := posixpath.dirname(path)) not in self.base.files and can_be_carried(parent):
                path = parent
            found.append(path)
        return list(dict.fromkeys(found))

    @cached_property
    def _leftovers(self) -> Leftovers:
        return Leftovers(self.plan.service)

    def _is_carried(self, path: str) -> bool:
        return any(within(path, each) for each in self.rewritten.carried)

    def _is_lost(self, path: str) -> bool:
        entry, kept, service = self.old.files[path], self.new.files.get(path), self.plan.service
        is_from_base = self.base.files.get(path) == entry
        if is_from_base and (entry.kind == "folder" or kept or _OF_ANY_BASE.match(path)):
            return False
        if entry.kind == "folder":
            return not (kept or self._children[0][path] or self._is_spare(path)) and service.names(path)
        if self._is_carried(path):
            return not kept and not self._is_spare(path) and self._left_a_gap(path)
        if kept and (kept.size, kept.target) == (entry.size, entry.target):
            return False
        if self._is_spare(path) or self._has_moved(path):
            return False
        if self._installed_packages and _SYSTEM_FOLDERS.match(path):  # most of what is new there is a package's
            named = (each for each in self._leftovers.written if can_be_carried(each))
            return service.names(path) or any(within(path, each) for each in named)
        return True

    def _is_spare(self, path: str) -> bool:
        replaced = (*self.plan.start.through, *self.mounted, *self._environments)
        return self._leftovers.has(path) or any(within(path, each) for each in replaced)

    @cached_property
    def _environments(self) -> list[str]:
        """The folders of Python packages. They are installed afresh, and differ with the interpreter's version."""
        venvs = [posixpath.dirname(path) for path in self.old.files if path.endswith("/pyvenv.cfg")]
        given = [*pip_targets(self.plan.file), *prefixes(self.plan.file)] if self.rewritten.venv else []
        return [path for path in (*venvs, *given) if can_be_carried(path)]

    def _has_moved(self, path: str) -> bool:
        """Whether a file has moved to the service's new folder or, as a Python package's data, into the venv."""
        if self.rewritten.moved_to and f"{self.rewritten.moved_to}/{path.split('/')[1]}" in self.new.files:
            return True
        rest = re.sub(r"^/usr(?:/local)?(?=/)|^.*/\.local(?=/)", "", path)
        return bool(self.rewritten.venv) and f"{self.rewritten.venv}{rest}" in self.new.files

    @cached_property
    def _children(self) -> tuple[Counter[str], Counter[str]]:
        """How many entries each folder has, in the old image and in the new one."""
        return Counter(map(posixpath.dirname, self.old.files)), Counter(map(posixpath.dirname, self.new.files))

    def _left_a_gap(self, path: str) -> bool:
        """Whether nothing has replaced a lost file. Builds name some by a hash, a date or the runtime's version."""
        if _INSTALLED_OR_CACHED.search(path):
            return False
        while path != "/" and path not in self.new.files:
            path = posixpath.dirname(path)
        return self._children[1][path] < self._children[0][path]

    @cached_property
    def _installed_packages(self) -> bool:
        files = self.old.files.items()
        return any(_PACKAGE_DATABASE.match(path) and self.base.files.get(path) != entry for path, entry in files)

    def _was_dropped(self, path: str) -> bool:
        place = resolved(self.old.files, path)
        return place is not None and resolved(self.new.files, path) is None and not self._is_spare(place)

    def _named_files(self) -> Iterator[str]:
        """The system's data that the service's code opens, such as a font or a list of words."""
        for file in self.plan.code:
            paths = re.findall(r"""["'`]((?:/[\w.@+-]+)+)/?["'`]""", self.plan.service.text(file))
            yield from (path for path in paths if _SYSTEM_DATA.match(path) and self._was_dropped(path))

    def _link_targets(self) -> Iterator[str]:
        links = (path for path, entry in self.new.files.items() if entry.kind == "link" and self._is_carried(path))
        for path in links:
            if not (_INSTALLED_OR_CACHED.search(path) or self._is_spare(path)) and self._was_dropped(path):
                yield self.new.files[path].target

    def _libraries(self) -> Iterator[tuple[str, str]]:
        """Each module of the new image, with a library of the old system's that it needs."""
        had = [path for path in self.old.files if _LIBRARY_FOLDERS.match(path)]
        linked = set(map(posixpath.basename, had)) - set(map(posixpath.basename, self.new.files))
        # Python code tries many optional libraries, so only those that the Dockerfile installs count.
        installed = {_unversioned(path) for path in had} - {_unversioned(path) for path in self.base.files}
        opened = installed - set(map(_unversioned, self.new.files))
        for module, libraries in self.new.libraries.items():
            # Packages ship a module for musl beside the one for glibc, and load the one that fits.
            is_for_musl = not module.endswith(".py") and any("musl" in name or name == "libc.so" for name in libraries)
            if self._is_carried(module) and not is_for_musl:
                lost = opened if module.endswith(".py") else linked
                yield from ((module, name) for name in libraries if name in lost)

    def _has_program(self, name: str) -> bool:
        folders = [self.plan.start.workdir] if "/" in name else self.new.env.get("PATH", "/usr/bin").split(":")
        return any(resolved(self.new.files, posixpath.join(folder, name)) for folder in folders)

    def _lost_its_zone(self) -> bool:
        path = "/etc/localtime"
        zone = self.old.files.get(path)
        if zone is None or zone == self.base.files.get(path) or zone.target.endswith("UTC"):
            return False
        return "TZ" not in self.new.env and path not in self.rewritten.carried
