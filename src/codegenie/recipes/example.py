"""A solved example: one package's upgrade, with the source files before and after it."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from codegenie.ecosystems.supported import EcosystemName, subject_of
from codegenie.errors import BadInput
from codegenie.secrets.secretscan import masked_text

_MOST_UNCHANGED = 30


class Example(msgspec.Struct, frozen=True, kw_only=True, rename={"old": "from", "new": "to"}):
    version: Literal[1] = 1
    ecosystem: EcosystemName
    package: str
    old: str
    new: str
    modules: tuple[str, ...]  # by which code imports the package
    made_by: Literal["person", "derived", "model"]
    origin: str  # for people to read
    project: str  # the same in every clone
    before: dict[str, str]  # also the unchanged files that lead to the package
    after: dict[str, str]  # only those that changed

    @property
    def subject(self) -> str:
        return subject_of(self.ecosystem, self.package)

    @property
    def title(self) -> str:
        return f"{self.package} {self.old} -> {self.new}"

    def encode(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()

    @classmethod
    def decode(cls, text: str, name: str) -> "Example":
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise BadInput(f"the example {name} is damaged ({error}); run `codegenie ledger verify`") from error

    def diff(self) -> str:
        """The change as a unified diff. It is masked again, since more secrets may be known than when it was stored."""
        lines: list[str] = []
        for path, text in self.after.items():
            old, new = (masked_text(each, "code").splitlines() for each in (self.before[path], text))
            lines += difflib.unified_diff(old, new, path, path, lineterm="")
        return "\n".join(lines)


def before_and_after(
    texts: Mapping[str, str], changed: Mapping[str, str], related: Sequence[str]
) -> tuple[dict[str, str], ...]:
    """An example's `before` and `after`, without secrets."""
    paths = [*changed, *[path for path in related if path not in changed][:_MOST_UNCHANGED]]
    before: dict[str, str] = {path: masked_text(texts[path], "code") for path in paths}
    return before, {path: masked_text(text, "code") for path, text in changed.items()}
