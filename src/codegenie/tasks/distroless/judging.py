"""Compares what the old image and the new one were seen to do."""

from collections.abc import Iterator

from codegenie.sandbox.images import Observation


def _shown(status: int | None) -> str:
    return f"HTTP {status}" if status else "no HTTP"


def _serves(status: int | None) -> bool:
    return status is not None and status < 500


def differences(before: Observation, after: Observation, ports: list[int]) -> Iterator[str]:
    if not after.user:
        yield "the new image runs as root"
    if before.ended:
        return
    if after.ended != before.ended:
        now = "keeps running" if after.ended is None else f"exits with {after.ended}"
        yield f"the new image {now}, and the old one {'keeps running' if before.ended is None else 'exits with 0'}"
    answers = {(port, path): status for port, path, status in after.answers}
    for port, path, status in (answer for answer in before.answers if answer[0] in ports):
        if (port, path) not in answers:
            yield f"the new image does not listen on port {port}"
        elif port in after.local and port not in before.local:
            yield f"the new image listens on port {port} only on the loopback"
        elif answers[port, path] != status and (_serves(status) or not _serves(answers[port, path])):
            yield f"GET {path} on port {port} gives {_shown(answers[port, path])}, and gave {_shown(status)}"
    for name, old, new in (("smoke command", before.smoke, after.smoke), ("health check", before.health, after.health)):
        if old == 0 and new != 0:
            yield f"the {name} fails with the new image"
    if before.stopped and after.stopped is False:
        yield "the new image does not stop on its signal within 10 s, and the old one does"
    if before.stop_code == 0 and 0 < (after.stop_code or 0) < 128:
        yield f"the new image fails as it stops (exit code {after.stop_code}), and the old one does not"


def agreements(before: Observation, after: Observation, ports: list[int]) -> Iterator[str]:
    yield f"it runs as user {after.user}"
    for port, path, status in before.answers:
        if port in ports and (port, path, status) in after.answers:
            yield f"GET {path} on port {port} gives {_shown(status)} in both"
    for name, code in (("smoke command", after.smoke), ("health check", after.health)):
        if code == 0:
            yield f"the {name} passes"
    if after.ended == 0:
        yield "both exit with 0"
    if after.stopped or before.stopped is after.stopped is False:
        yield "it stops on its signal" if after.stopped else "neither stops on its signal"


def doubt(before: Observation, after: Observation, ports: list[int], exposes: bool) -> str | None:
    """Why it proves too little that the two images agree, if it does."""
    statuses = [status for port, _, status in before.answers if port in ports]
    if before.ended:
        return f"the image as it was exits with {before.ended} here, so there is nothing to compare with"
    if after.health:
        return f"the health check fails with both images (exit code {after.health} with the new one)"
    if before.smoke is not None:
        return f"the smoke command fails with the image as it was (exit code {before.smoke})" if before.smoke else None
    if (before.ended == 0 and not exposes) or any(map(_serves, statuses)) or before.health == 0:
        return None
    silent = "speaks no HTTP" if statuses else "serves on no port"
    seen = "gives only server errors" if any(statuses) else silent
    return f"the image as it was {seen}; give a smoke command with --test-command"
