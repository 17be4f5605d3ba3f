"""Turns a HEALTHCHECK into one that needs no shell, curl or wget."""

import re
from dataclasses import dataclass

from codegenie.gather.probes.runtime import shell_syntax
from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction, first_word, json_array
from codegenie.gather.probes.runtime.shell_syntax import inline_script, program
from codegenie.secrets.redact import short
from codegenie.tasks.distroless.dockerfile import Dockerfile, Words
from codegenie.tasks.distroless.start import expression
from codegenie.tasks.distroless.targets import Runtime

# The options of curl and wget that change nothing about the request. Those in _VALUED take a value.
_VALUED = r"-(?:[a-zA-Z]*[oOmTt])|--(?:output|output-document|max-time|connect-timeout|timeout|tries|retry)"
_PLAIN = (
    r"-[fsSLqI4]+|-nv|--(?:fail|silent|show-error|location|head|quiet|no-verbose|spider)"
    rf"|(?:{_VALUED})(?:=.*|-|/dev/null|\d+)"
)
_URL = r"(?:http://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::[^/\s]+)?(/[^\s'`\\]*)?"


@dataclass(frozen=True)
class HealthCheck:
    step: Instruction
    arguments: Words  # for the runtime
    path: str | None = None  # that it requests


def of_image(file: Dockerfile, runtime: Runtime) -> HealthCheck | None:
    step = next(reversed(file.steps(file.shipped, "HEALTHCHECK")), None)
    if not step or not (text := first_word(step.arguments)[1]):
        return None
    words: Words = tuple(json_array(text) or ("sh", "-c", text))
    script = inline_script(words)
    if script is not None:
        script = re.sub(r"\s*(?:[12&]?>\s*(?:/dev/null|&1)\s*)*(?:\|\|\s*(?:exit\s+\d+|false))?\s*$", "", script)
        needs = shell_syntax.features(script)
        words = () if set(needs) - {"a variable"} else tuple(shell_syntax.split(script))
    if re.fullmatch(r"python[\d.]*" if runtime == "python" else "node", program(words)):
        if script is None or not shell_syntax.features(script):
            return HealthCheck(step, words[1:])
    elif program(words) in ("curl", "wget") and (url := _url(words)):
        strict = program(words) == "wget" or any(re.match(r"-[a-zA-Z]*f|--fail", word) for word in words)
        whole = url[0] if url[0].startswith("http") else f"http://{url[0]}"
        address = expression(whole, runtime) if script else repr(whole)
        arguments = ("-e", _node(address, strict)) if runtime == "node" else ("-c", _python(address, strict))
        return HealthCheck(step, arguments, url[1] if url[1] and "$" not in url[1] else None)
    cure = f"write it as a plain request with curl, or as a {runtime} script"
    problem = f"The health check `{short(text, 80)}` needs a shell or a program that the target lacks"
    raise file.declined(f"{problem}; {cure}.", step.line)


def _url(words: Words) -> re.Match[str] | None:
    found, rest = [], iter(words[1:])
    for word in rest:
        if re.fullmatch(_VALUED, word):
            next(rest, None)
        elif not re.fullmatch(_PLAIN, word):
            found.append(re.fullmatch(_URL, word))
    return found[0] if len(found) == 1 else None


def _node(url: str, strict: bool) -> str:
    return f"require('http').get({url}, (r) => process.exit({'r.statusCode < 400 ? 0 : 1' if strict else 0}))"


def _python(url: str, strict: bool) -> str:
    ask = "c = http.client.HTTPConnection(u.netloc); c.request('GET', u._replace(scheme='', netloc='').geturl() or '/')"
    if strict:
        return f"import {'os, ' if 'os.' in url else ''}urllib.request; urllib.request.urlopen({url})"
    return f"import os, http.client, urllib.parse; u = urllib.parse.urlsplit({url}); {ask}; c.getresponse()"
