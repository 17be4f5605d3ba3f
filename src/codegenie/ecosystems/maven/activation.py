"""Decides which profiles are active, for a build on Linux."""

import platform
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.maven.pom import Profile

USUAL_JDK = "21.0.1"
_ARCHITECTURE = {"x86_64": "amd64", "arm64": "aarch64"}.get(platform.machine(), platform.machine())
_SYSTEM = {"os.name": ("linux",), "os.family": ("unix", "linux"), "os.arch": (_ARCHITECTURE,)}


def split_arguments(text: str) -> list[str]:
    """The words of `.mvn/maven.config` or of MAVEN_ARGS."""
    try:
        return shlex.split(text, comments=True)
    except ValueError:  # Maven takes a lone quote as it is
        return text.split()


def option_values(words: Sequence[str], short: str, long: str) -> list[str]:
    pairs = zip(words, [*words[1:], ""], strict=False)
    joined = (f"{short}={after}" if word in (short, long) else word for word, after in pairs)
    return [found[1] for word in joined if (found := re.fullmatch(rf"(?:{long}=|{short}=?)(.+)", word))]


@dataclass(frozen=True)
class Invocation:
    """What a build is started with."""

    jdk: str = USUAL_JDK  # as `java.version` has it
    defined: Mapping[str, str] = field(default_factory=dict)  # with -D
    chosen: frozenset[str] = frozenset()  # with -P; a `!` before an id turns the profile off

    def given(self, words: Sequence[str]) -> "Invocation":
        pairs = (each.partition("=") for each in option_values(words, "-D", "--define"))
        ids = (id.strip() for each in option_values(words, "-P", "--activate-profiles") for id in each.split(","))
        return replace(
            self,
            defined={**self.defined, **{name: value if sign else "true" for name, sign, value in pairs}},
            chosen=self.chosen | {re.sub(r"^-", "!", id).lstrip("+?") for id in ids},
        )

    def defining(self, properties: Mapping[str, str]) -> "Invocation":
        """The properties of the user's settings turn profiles on just as a -D does."""
        return replace(self, defined={**properties, **self.defined})

    @property
    def system(self) -> dict[str, str]:
        series = re.match(r"1\.\d+|\d*", self.jdk)
        return {
            "java.version": self.jdk,
            "java.specification.version": series[0] if series else "",
            "os.name": "Linux",
            "os.arch": _ARCHITECTURE,
        }

    def active(self, profiles: Sequence[Profile], exists: Callable[[str], bool] | None) -> list[Profile]:
        """`exists` is None for a dependency's POM, which has no folder and which -P does not reach."""
        chosen = self.chosen if exists else frozenset()
        allowed = [each for each in profiles if f"!{each.id}" not in chosen]
        found = [each for each in allowed if each.id in chosen or self._is_met(each.activation, exists)]
        return found or [each for each in allowed if each.activation.get("activeByDefault") == "true"]

    def _is_met(self, conditions: Mapping[str, str], exists: Callable[[str], bool] | None) -> bool:
        met = []
        for name, text in conditions.items():
            wanted, is_negated = text.removeprefix("!"), text.startswith("!")
            if name == "jdk":
                met.append(self._has_jdk(wanted) != is_negated)
            elif name.startswith("os."):
                met.append((wanted.lower() in _SYSTEM.get(name, ())) != is_negated)
            elif name == "property.name":
                value, asked = {**self.system, **self.defined}.get(wanted), conditions.get("property.value")
                is_equal = asked and (value == asked.removeprefix("!")) != asked.startswith("!")
                met.append(bool(is_equal) if asked else bool(value) != is_negated)
            elif name in ("file.exists", "file.missing"):
                met.append(exists is not None and exists(text) == (name == "file.exists"))
        return bool(met) and all(met)

    def _has_jdk(self, wanted: str) -> bool:
        if not versions.is_bracketed(wanted):
            return self.jdk.startswith(wanted)
        closed = wanted if wanted.endswith(("]", ")")) else f"{wanted.rstrip(',')},)"
        return versions.satisfies(".".join(map(str, versions.numbers(self.jdk)[:3])), closed)
