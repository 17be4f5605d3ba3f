"""Masks the secrets in a mined case, since a bench is shared more widely than a repository."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from codegenie.agents import trees
from codegenie.errors import BadInput
from codegenie.gather.source import SourceText
from codegenie.repo.paths import language_of
from codegenie.secrets import secretscan
from codegenie.secrets.secretscan import Secret
from codegenie.text import textfile


def mask_secrets(*roots: Path) -> list[str]:
    """Masks each secret that any of the trees has, and its copies in all of them. Returns the files that changed."""
    files = [(root, name) for root in roots for name in _files(root)]
    found = {(root, name): _source(root, name).secrets for root, name in files}
    known = list({secret.value: secret for secrets in found.values() for secret in secrets}.values())
    return sorted({name for root, name in files if _mask(root, name, found[root, name], known)})


def _files(root: Path) -> Iterator[str]:
    return (name for name, kind in trees.walk(root, lambda name: False) if kind in ("file", "program"))


def _source(root: Path, name: str) -> SourceText:
    return SourceText((root / name).read_bytes(), language_of(name))


def _mask(root: Path, name: str, own: Sequence[Secret], known: Sequence[Secret]) -> bool:
    source = _source(root, name)
    plain = source.raw if source.binary else source.unmasked  # a secret's place is counted in this form of the text
    masked = secretscan.masked(plain, own)
    for secret in known:
        if secret.value.encode() in masked:
            masked = secretscan.without_copies(masked, [secret])
    if masked != plain:
        if not source.binary:
            masked = textfile.decode(name, source.raw).in_own_form(masked.decode(errors="surrogateescape"))
        (root / name).write_bytes(masked)
    if own and {secret.value for secret in _source(root, name).secrets} & {secret.value for secret in own}:
        raise BadInput(f"{name} holds a secret that cannot be masked")
    return masked != plain
