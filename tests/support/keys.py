"""Real SSH keys, and allowed-signers files."""

import subprocess
from pathlib import Path


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path


def allow(path, *entries):
    """Each entry is a line's start and a key."""
    path.write_text("".join(f"{start} {Path(f'{key}.pub').read_text()}" for start, key in entries))
    return path
