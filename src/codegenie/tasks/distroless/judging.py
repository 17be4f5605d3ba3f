"""Compares what the old image and the new one were seen to do."""

from collections.abc import Iterator

from codegenie.sandbox.images import Seen


def _shown(status: int | None) -> str:
    return f"HTTP {status}" if status else "no HTTP"


def differences(before: Seen, after: Seen, ports: list[int]) -> Iterator[str]:
    if not after.user:
        yield "the new image runs as root"
    if after.ended is not None and before.ended in (None, 0) and after.ended != before.ended:
        was = "keeps running" if before.ended is None else "with 0"
        yield f"the new image exits with {after.ended}, and the old one {was}"
    answers = {(port, path): status for port, path, status in after.answers}
    for port, path, status in (answer for answer in before.answers if answer[0] in ports):
        if (port, path) not in answers:
            yield f"the new image does not listen on port {port}"
        elif answers[port, path] != status:
            yield f"GET {path} on port {port} gives {_shown(answers[port, path])}, and gave {_shown(status)}"
    for name, old, new in (("smoke command", before.smoke, after.smoke), ("health check", before.health, after.health)):
        if new != 0 and (old == 0 or (name == "health check" and old == 127 and new is not None)):
            yield f"the {name} fails with the new image"
    if before.stopped and after.stopped is False:
        yield "the new image does not stop on its signal within 10 s, and the old one does"


def agreements(before: Seen, after: Seen, ports: list[int]) -> Iterator[str]:
    yield f"it runs as user {after.user}"
    yield from (
        f"GET {path} on port {port} gives {_shown(status)} in both"
        for port, path, status in before.answers
        if port in ports
    )
    yield from (
        f"the {name} passes"
        for name, code in (("smoke command", after.smoke), ("health check", after.health))
        if code == 0
    )
    if after.ended == 0:
        yield "both exit with 0"
    if after.stopped is not None:
        yield "it stops on its signal" if after.stopped else "neither stops on its signal"


def doubt(before: Seen, ports: list[int]) -> str | None:
    """Why the agreement of the two shows too little."""
    statuses = [status for port, _, status in before.answers if port in ports]
    if before.ended:
        return f"the image as it was exits with {before.ended} here, so there is nothing to compare with"
    if before.smoke is not None:
        return f"the smoke command fails with the image as it was (exit code {before.smoke})" if before.smoke else None
    if before.ended == 0 or any(status and status < 500 for status in statuses) or before.health == 0:
        return None
    seen = "gives only server errors" if any(statuses) else "speaks no HTTP" if statuses else "listens on no port"
    return f"the image as it was {seen}; give a smoke command with --test-command"
