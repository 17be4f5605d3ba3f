"""Tells the files that tools and the system leave in an image from those that a service may need."""

import posixpath
import re
from functools import cached_property

from codegenie.gather.probes.runtime.dockerfiles import absolute
from codegenie.tasks.distroless.service import Service

SCRATCH = re.compile(r"(?:/(?:tmp|run|var/(?:cache|tmp)))/([^/]+)")

_OF_THE_SYSTEM = re.compile(
    r"/(?:dev|proc|sys|run/(?:secrets|lock|\.containerenv)|\.dockerenv|uvx?|(?:usr/(?:local/)?)?(?:s?bin|include|libexec)"
    r"|usr/(?:local/)?(?:lib(?:64)?/(?:python[\d.]*|node_modules|apk|locale)|share/(?:doc|man|info|keyrings|\.cache))"
    r"|usr/share/(?:zoneinfo|locale|i18n)|lib/apk|opt/yarn[^/]*|var/(?:spool/)?mail"
    r"|var/(?:lib|cache|log)/(?:ap[kt]|dpkg|rpm|dnf|yum|debconf|ldconfig|misc|(?:last|fail|tally)log|(?:dpkg|alternatives)\.log)"
    r"|etc/(?:ap[kt]|(?:passwd|group|g?shadow|sub[ug]id)-?|\.pwd\.lock|sudoers[^/]*|pip[^/]*|ssh|hosts|hostname|mtab"
    r"|resolv\.conf|ld\.so[^/]*|alternatives|ssl/certs|ca-certificates[^/]*|localtime|timezone|(?:default/)?locale[^/]*"
    r"|profile[^/]*|bash[^/]*|shells))(?:/|$)"
)
# Tools keep these in a home folder, which may be anywhere.
_OF_TOOLS = re.compile(
    r"/(?:__pycache__|\.(?:npm|npmrc|yarn|yarnrc[^/]*|pnpm-store|node-gyp|nvm|bun|cargo|rustup|pip|poetry|pyenv|ssh|gnupg"
    r"|netrc|gitconfig|git-credentials|wget-hsts|profile|bash\w+|\w+_history|zshrc|zshenv|ash\w+|cmake|ccache)"
    r"|\.local/(?:bin|lib|include|pipx|state)"
    r"|\.(?:cache|config|local/share)/(?:pip|pipx|pipenv|pip-tools|pypoetry|pdm|hatch|uv|virtualenv|python[^/]*|yarn|pnpm"
    r"|npm|node[^/]*|next[^/]*|prisma[^/]*|checkpoint-nodejs|configstore|typescript|Cypress|turbo\w*|fish|git|man"
    r"|matplotlib|fontconfig))(?:/|$)|/\.(?:cache|config|local|local/share)$"
)
_TEMPORARY = re.compile(
    r"\.?tmp.*|.*\.(?:lock|log|pid)|(?:pip|npm|yarn|uv|poetry|pnpm|tsx|prisma|esbuild|xfs|next)[-_].*"
    r"|(?:v8|node)-(?:compile-cache|jiti|gyp).*|core-js-banners"
)
_HOMES_OF_TOOLS = re.compile(
    r"(?i)(?:poetry|pnpm|pipx|cargo|rustup|corepack|volta)_(?:home|venv)|nvm_dir|uv_(?:tool|install)_dir"
    r"|(?:pip|uv|poetry|pipenv|yarn|npm_config)_cache(?:_dir|_folder)?"
)
_READS_ITS_INPUT = re.compile(r"(?!.* (?:-t|--target)\b)(?:(?:.*[ /])?pip3? |(?:uv|poetry|npm|(?:ba)?sh|\.) )")


def within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Leftovers:
    def __init__(self, service: Service) -> None:
        self._service, self._file = service, service.file

    def has(self, path: str) -> bool:
        """Whether the service can do without the file at this path of the old image."""
        if _OF_THE_SYSTEM.match(path) or _OF_TOOLS.search(path) or any(within(path, home) for home in self._homes):
            return True
        if scratch := SCRATCH.match(path):
            if self._service.names(scratch[0]) or self._service.has_literal(scratch[1]):
                return False
            return bool(_TEMPORARY.fullmatch(scratch[1])) or any(within(each, scratch[0]) for each in self.written)
        return within(path, "/root") and any(within(path, each) for each in self._inputs)

    @cached_property
    def written(self) -> set[str]:
        """The absolute paths that the shipped stages name."""
        found = set(re.findall(r"(?<![\w./:*-])(?:/[\w.@-]+)+", self._file.script(self._file.shipped)))
        for copy in self._file.shipped_copies:
            found.add(copy.target.rstrip("/"))
            for source in copy.sources:
                files = self._service.matching(self._service.folder, source) if "*" in source else [source]
                found |= {posixpath.join(copy.target, posixpath.basename(each.rstrip("/"))) for each in files}
        return found

    @cached_property
    def _homes(self) -> list[str]:
        variables = (each for stage in self._file.shipped for each in (*stage.environment, *stage.arguments))
        values = (each.value or "" for each in variables if _HOMES_OF_TOOLS.fullmatch(each.name))
        return [value for value in values if value.startswith("/") and value.strip("/")]

    @cached_property
    def _inputs(self) -> list[str]:
        """What installers and scripts are given under /root, such as a folder of wheels."""
        commands = (words for _, words in self._file.commands(self._file.shipped))
        given = (word for words in commands if _READS_ITS_INPUT.match(" ".join(words)) for word in words)
        paths = (absolute("/", word.rpartition("=")[2].removesuffix("/*")) for word in given)
        return [path for path in paths if path.startswith("/root/")]
