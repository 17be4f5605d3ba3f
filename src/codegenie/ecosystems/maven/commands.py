"""What Maven's commands are for, and the part of one that builds and tests."""

import posixpath
import re

from codegenie.ecosystems.commands import Call, CommandRules, Opened, Purpose, Script
from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files

USUAL_TEST = "mvn test"
_MVN = r"mvn[wd]?(?: .*)?"
_TESTING = "test|package|integration-test|verify|install|deploy"
_SKIPS = r"-D(?:skipTests|maven\.test\.skip(?:\.exec)?)(?:=true)?"
_TAKE_A_VALUE = (
    "-pl", "--projects", "-rf", "--resume-from", "-P", "--activate-profiles", "-D", "--define", "-f", "--file", "-T",
    "--threads",
)  # fmt: skip
# The sandbox has settings of its own, and every module is to be tested.
_DROPPED_WITH_VALUE = ("-s", "--settings", "-gs", "--global-settings", "-t", "--toolchains", "-l", "--log-file")
_DROPPED = r"-U|--update-snapshots|--(?:global-)?settings=.*|site(?:-deploy)?"
_KEPT_GOALS = r"(?:surefire|failsafe|compiler|resources):.*|.*:prepare-agent"

_PURPOSES = (
    (rf"{_MVN} (release:\S+|jib:\S+|\S*:build-image)", Purpose.PUBLISH),
    (rf"{_MVN} {_SKIPS}", Purpose.INSTALL),
    (rf"{_MVN} ((surefire|failsafe):)?({_TESTING.removesuffix('|deploy')})", Purpose.TEST),
    (rf"{_MVN} deploy", Purpose.PUBLISH),
    (rf"{_MVN} \S*(checkstyle|spotless|pmd|spotbugs|fmt|formatter|license|enforcer|sonar)\S*:\S+", Purpose.LINT),
    (rf"{_MVN} \S*(jacoco|coveralls|cobertura)\S*:\S+", Purpose.REPORT),
    (rf"{_MVN} (site|javadoc:\S+)", Purpose.DOCS),
    (r"mvn[wd]?", Purpose.INSTALL),
    (r"sdk|jenv|jdk_switcher|chmod( \S+)* \S*mvnw", Purpose.TOOL),
)


def _open(call: Call) -> Opened | None:
    """Runs the installed Maven in the wrapper's place, and leaves out the goals that report or publish."""
    if not re.fullmatch(r"mvn[wd]?", posixpath.basename(call.words[0])):
        return None
    kept = ["mvn"]
    for before, word, written in zip(call.words, call.words[1:], call.written[1:], strict=False):
        is_goal = ":" in word and not word.startswith("-") and before not in _TAKE_A_VALUE
        if word in _DROPPED_WITH_VALUE or before in _DROPPED_WITH_VALUE or re.fullmatch(_DROPPED, word):
            continue
        if not is_goal or re.fullmatch(_KEPT_GOALS, word):
            kept.append(written)
    is_test = RULES.purpose(" ".join(["mvn", *call.words[1:]])) == Purpose.TEST
    kept = ["verify" if word == "deploy" else word for word in kept]
    if not is_test or kept == list(call.written):
        return None
    return Opened([Script(" ".join(kept) + call.redirections)])


def _manifest_test(files: Files, folder: str, inventory: Inventory) -> str | None:
    return USUAL_TEST if inventory.manager == "maven" else None


RULES = CommandRules(
    programs=r"mvn[wd]?",
    launchers=r"(?!)",
    purposes=_PURPOSES,
    open=_open,
    travis_scripts={"java": USUAL_TEST},
    orb_commands={"circleci/maven/test": "mvn verify"},
    manifest_test=_manifest_test,
    partial_flags=r"(?!)",
    drivers={
        "postgresql": "org.postgresql:postgresql",
        "mysql": "com.mysql:mysql-connector-j mysql:mysql-connector-java org.mariadb.jdbc:mariadb-java-client",
        "redis": "redis.clients:jedis io.lettuce:lettuce-core",
        "mongodb": "org.mongodb:mongodb-driver-sync org.mongodb:mongo-java-driver",
    },
    suffixes=(".java", ".kt"),
)
