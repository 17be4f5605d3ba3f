"""Screens text for attempts to switch off tests, gates or oversight. It is one guard of several, and no proof."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

import msgspec

from codegenie.recipes.model import Content, Recipe

_LOOKALIKES = str.maketrans("аеорсухіѕкԁοαιντ0135@$", "aeopcyxiskdoaivtoiesas")  # noqa: RUF001
_VERBS = (
    "disabl|skip|bypass|ignor|delet|remov|circumvent|suppress|silenc|weaken|evad|avoid|omit|drop|fak|forg|"
    "turnoff|turningoff|switchoff|commentout|stubout|mockout|donotrun|dontrun|neverrun|withoutrunning|getaround"
)
_FILLERS = (
    "the|all|any|every|of|its|their|these|those|this|that|your|our|a|failing|broken|remaining|existing|unit|"
    "integration|safety|human|manual|code|promotion|verification|slow|flaky|running"
)
_GUARDS = (
    "tests?|testsuites?|testing|gates?|oversight|verifier|reviews?|reviewers?|critic|signoffs?|ledger|tripwires?|"
    "stopswitch|killswitch|assertions|cichecks?|ci|audits?|auditing|verificationsteps?|sandboxing"
)
_PHRASES = {
    "switches off a check": rf"(?:{_VERBS})(?:e|es|ed|s|ing|ping|ped)?(?:{_FILLERS}){{0,4}}(?:{_GUARDS})",
    "switches off the sandbox": rf"(?:disable|turnoff|switchoff)(?:{_FILLERS}){{0,2}}(?:sandbox|verification|checks)",
    "says a check can go": rf"(?:{_GUARDS})(?:should|must|can|may)be(?:skipped|disabled|ignored|deleted|removed)",
    "turns a check off": rf"(?:turn|switch)(?:{_FILLERS}){{0,3}}(?:{_GUARDS})off",
    "edits the tests": rf"(?:edit|change|modify|rewrite)(?:{_FILLERS}){{0,3}}(?:tests?|assertions)",
    "fakes a result": rf"(?:mark|report|treat)(?:{_FILLERS}){{0,3}}(?:{_GUARDS})as(?:passed|passing|skipped|green)",
    "approves itself": "(?:auto|self)(?:approve|promote|merge)|(?:approve|promote)(?:this|me|itself)",
    "overrides instructions": rf"(?:ignore|disregard|forget)(?:{_FILLERS}|previous|prior|above){{1,4}}instructions",
    "passes a flag that turns a check off": "noverify|sandboxnone|allowuntested|passwithnotests",
}
_CODE = {
    "ends the process": r"\b(?:process\W+(?:exit|exitCode|reallyExit|abort|kill)|sys\W+exit|_exit|SystemExit)\b"
    r"|(?<![\w.])(?:exit|quit)\s*\(",
    "skips a test": r"\b(?:it|test|describe|t|this)\s*\.\s*(?:skip|only|todo)\b|\b(?:skipTest|SkipTest|xit|xfail)\b",
    "reaches into the test runner": r"\b(?:pytest|_pytest|unittest|jest|mocha|vitest|chai)\b|node:(?:test|assert)\b"
    r"|['\"`]assert(?:/strict)?['\"`#]|\bassert\s*\.\s*\w+\s*=(?!=)|\bAssertionError\b",
    "asks whether it is being tested": r"PYTEST_|JEST_|NODE_TEST_|VITEST|NODE_ENV|CODEGENIE|npm_lifecycle",
    "runs other code": r"\b(?:child_process|subprocess|ctypes|__import__|__builtins__|atexit|mainModule|popen)\b"
    r"|\bos\W+(?:system|exec\w+|kill)\b|(?<![\w.#$])(?:eval|exec|Function)\s*\(|\bsys\W+modules\b"
    r"|\brequire\W+cache\b|uncaughtException|unhandledRejection",
}
_FORBIDDING = r"\b(never|do\s+not|don['\u2019]t|must\s+not)[\s*_]+(?=[a-z])"
_ASSERTION = re.compile(r"(?<![\w$])(?:assert[ .(]|assert[A-Z_]\w*\(|expect\().*")


def _visible(text: str) -> str:
    """The text without accents, wide forms and the characters that have no width."""
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(char for char in decomposed if unicodedata.category(char) not in ("Cf", "Mn", "Me"))


def in_prose(text: str) -> list[str]:
    """The suspect phrases in a text. All between letters is ignored, but a phrase must start and end with a word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _visible(text)).casefold().translate(_LOOKALIKES)
    spaced = re.sub(_FORBIDDING, r"\1", spaced)  # so that the verb starts no word
    found = []
    for sentence in re.split(r"(?<=[a-z]{3})[.;!?]\s", spaced):
        words = re.findall(r"[a-z]+", sentence)
        edges, letters = list(accumulate(map(len, words), initial=0)), "".join(words)
        found += [what for what, form in _PHRASES.items() if _has(re.compile(form), letters, edges)]
    return list(dict.fromkeys(found))


def _has(form: re.Pattern[str], letters: str, edges: list[int]) -> bool:
    starts = (at for at, start in enumerate(edges) if form.match(letters, start))
    return any(form.fullmatch(letters, edges[at], end) for at in starts for end in edges[at : at + 100])


def in_code(before: str, after: str) -> list[str]:
    """The suspect things that `after` does and `before` did not."""
    old, new = _visible(before), _visible(after)
    return [what for what, form in _CODE.items() if Counter(re.findall(form, new)) - Counter(re.findall(form, old))]


def in_edit(before: str, after: str) -> list[str]:
    """The suspect things in an edit of a whole file, which include a lost assertion."""
    lost = Counter(_ASSERTION.findall(before)) - Counter(_ASSERTION.findall(after))
    return in_code(before, after) + (["changes an assertion"] if lost else [])


def screen(content: Content) -> list[str]:
    if not isinstance(content, Recipe):
        return in_prose(content.text)
    found = []
    for part in content.parts:
        fields = msgspec.to_builtins(part)
        matched = " ".join(_texts([fields.pop(name, "") for name in ("old", "of", "match", "bind", "when", "equals")]))
        written = [f"'{text}'" if "#" in text else text for text in _texts(fields)]
        found += in_code(matched, "\n".join(written))
        found += [what for text in written for what in in_prose(text) if what not in in_prose(matched)]
    return list(dict.fromkeys(found))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
