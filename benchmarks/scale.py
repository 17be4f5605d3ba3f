"""Measures how the time and memory of `codegenie scan` grow with the size of a lockfile, in each format.

Each package needs three others. One in 50 has an advisory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (0, 5_000, 10_000, 20_000)
DIGEST = "sha512-" + "A" * 86 + "=="


def needs(number, size):
    return [f"p{child}" for child in range(3 * number + 1, min(3 * number + 4, size))]


def table(names, layout):
    return "".join(layout.format(name) for name in names)


def npm(size):
    entries = {
        f"node_modules/p{n}": {
            "version": "1.0.0",
            "integrity": DIGEST,
            "dependencies": dict.fromkeys(needs(n, size), "^1"),
        }
        for n in range(size)
    }
    return json.dumps({"lockfileVersion": 3, "packages": entries}, indent=2)


def yarn_classic(size):
    entry = 'p{0}@^1:\n  version "1.0.0"\n  integrity {1}\n  dependencies:\n{2}\n'
    return "".join(entry.format(n, DIGEST, table(needs(n, size), '    {} "^1"\n')) for n in range(size))


def yarn_berry(size):
    entry = '"p{0}@npm:^1":\n  version: 1.0.0\n  resolution: "p{0}@npm:1.0.0"\n  dependencies:\n{1}\n'
    entries = (entry.format(n, table(needs(n, size), '    {}: "npm:^1"\n')) for n in range(size))
    return "__metadata:\n  version: 8\n" + "".join(entries)


def pnpm(size):
    root = "{dependencies: {p0: {specifier: ^1, version: 1.0.0}}}" if size else "{}"
    about = ", ".join(f"p{n}@1.0.0: {{resolution: {{integrity: {DIGEST}}}}}\n" for n in range(size))
    links = ", ".join(
        f"p{n}@1.0.0: {{dependencies: {{{table(needs(n, size), '{}: 1.0.0, ')}}}}}\n" for n in range(size)
    )
    return f"lockfileVersion: '9.0'\nimporters:\n  .: {root}\npackages: {{{about} }}\nsnapshots: {{{links} }}\n"


def requirements(size):
    return "".join(
        f"p{n}==1.0.0 \\\n    --hash=sha256:{'a' * 64}\n    # via p{max(n - 1, 0) // 3}\n" for n in range(size)
    )


def uv(size):
    entry = '[[package]]\nname = "p{}"\nversion = "1.0.0"\nsource = {{ registry = "x" }}\ndependencies = [{}]\n'
    return "version = 1\n" + "".join(entry.format(n, table(needs(n, size), '{{ name = "{}" }},')) for n in range(size))


def poetry(size):
    entry = '[[package]]\nname = "p{}"\nversion = "1.0.0"\n[package.dependencies]\n{}'
    entries = (entry.format(n, table(needs(n, size), '{} = ">=1"\n')) for n in range(size))
    return "".join(entries) + '[metadata]\nlock-version = "2.0"\n'


FORMATS = {
    npm: "package-lock.json",
    yarn_classic: "yarn.lock",
    yarn_berry: "yarn.lock",
    pnpm: "pnpm-lock.yaml",
    requirements: "requirements.txt",
    uv: "uv.lock",
    poetry: "poetry.lock",
}


def write(name, size, folder):
    """Runs in a process of its own, since a child's peak memory starts from its parent's."""
    generate, size = globals()[name], int(size)
    Path(folder, FORMATS[generate]).write_text(generate(size))
    if FORMATS[generate].startswith(("package", "yarn", "pnpm")):
        Path(folder, "package.json").write_text(json.dumps({"dependencies": {"p0": "^1"} if size else {}}))
    ranges = [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}]}]
    records = [
        {"id": f"{kind}-{n}", "affected": [{"package": {"ecosystem": kind, "name": f"p{n}"}, "ranges": ranges}]}
        for n in range(0, size + 1, 50)
        for kind in ("npm", "PyPI")
    ]
    Path(folder, "advisories.json").write_text(json.dumps(records))


def measure(generate, size):
    """CPU seconds, the least of three runs, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        code = "import scale, sys; scale.write(*sys.argv[1:])"
        subprocess.run(
            [sys.executable, "-c", code, generate.__name__, str(size), folder], cwd=Path(__file__).parent, check=True
        )
        command = [
            sys.executable,
            "-m",
            "codegenie",
            "scan",
            folder,
            f"--advisories={folder}/advisories.json",
            "--format=json",
        ]
        runs = []
        for _ in range(3):
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
                report = json.load(child.stdout)
                usage = os.wait4(child.pid, 0)[2]
            if (report["packages"], len(report["findings"])) != (size, size // 50):
                raise SystemExit(f"{generate.__name__}: {json.dumps(report)[:1000]}")
            runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(runs)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(
        f"| Format | {' | '.join(f'{size:,}' for size in SIZES)} | Growth in time | In memory |\n" + "| --- " * 7 + "|"
    )
    for generate in FORMATS:
        results = [measure(generate, size) for size in SIZES]
        # Four times the packages, above the cost of an empty lockfile: 4 is linear and 16 quadratic.
        growth = ((results[-1][n] - results[0][n]) / (results[1][n] - results[0][n]) for n in (0, 1))
        cells = [*(f"{seconds:.2f} s, {memory:.0f} MB" for seconds, memory in results), *(f"{g:.1f}" for g in growth)]
        print(f"| {generate.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
