"""Seeds `repo-map` with one file of a commit, at its parent, and counts the commit's other files that it names."""

import argparse
import math
import os
import random
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from functools import cache
from operator import mul
from pathlib import Path

from codegenie.context.bundle import build, manifest, ranking
from codegenie.context.facts import Context
from codegenie.repo.paths import PARSED, folder_of, language_of, role_of, upwards

TOKENS = 4000


def git(folder, *args):
    command = ["git", "-C", folder, "-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false", *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commits(checkout, skip, count):
    """The newest that modify 2 to 15 code files. A file that a commit adds is not in its parent to be named."""
    log = git(
        checkout, "log", "-3000", "--no-merges", "--no-renames", "--diff-filter=M", "--name-only", "--format=@@%H"
    )
    entries = (entry.splitlines() for entry in log.split("@@")[1:])
    changed = ((commit, [file for file in files if language_of(file) in PARSED]) for commit, *files in entries)
    return [(commit, files) for commit, files in changed if 2 <= len(files) <= 15][skip : skip + count]


def cases(checkout, skip, count):
    chosen = commits(checkout, skip, count)
    ends = [git(checkout, "log", "-1", "--format=%h (%as)", chosen[end][0]).strip() for end in (-1, 0)]
    print(f"{checkout.name}: {len(chosen)} commits, {ends[0]} to {ends[1]}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CODEGENIE_HOME"], copy = f"{scratch}/home", Path(scratch, "copy")
        git(scratch, "clone", "--quiet", "--shared", "--no-checkout", checkout.resolve(), copy)
        for commit, files in chosen:
            git(copy, "checkout", "--quiet", "--force", f"{commit}^")
            seed = random.Random(commit).choice(files)
            yield Context(copy), seed, set(files) - {seed}


def same_folder(context, seed):
    """Then the nearest folders, so that the budget is used."""
    files, above = context.derived(ranking.CodeIndex).files, set(upwards(folder_of(seed)))
    return sorted(files, key=lambda file: (len(above.symmetric_difference(upwards(folder_of(file)))), file))


@cache
def terms(text):
    """Whole identifiers, and their parts."""
    whole, parts = re.findall(r"\w{2,}", text), re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])", text)
    return Counter(map(str.lower, whole)) | Counter(map(str.lower, parts))


def bm25(context, seed):
    files = [*context.derived(ranking.CodeIndex).files, seed]
    texts = {file: terms(f"{file}\n{(context.root / file).read_text(errors='replace')}") for file in files}
    mean = statistics.fmean(text.total() for text in texts.values())
    shared = {file: text.keys() & texts[seed].keys() for file, text in texts.items()}
    holders = Counter(term for each in shared.values() for term in each)
    rarity = {term: math.log(1 + (len(texts) - count + 0.5) / (count + 0.5)) for term, count in holders.items()}

    def score(file):
        text, length = texts[file], 1.2 * (0.25 + 0.75 * texts[file].total() / mean)
        return math.fsum(rarity[term] * text[term] * 2.2 / (text[term] + length) for term in shared[file])

    return sorted(texts, key=lambda file: (-score(file), file))


def largest(context, seed):
    """By the number of distinct identifiers, whatever the seed."""
    words = context.derived(ranking.shared_names).words
    return sorted(context.derived(ranking.CodeIndex).files, key=lambda file: (-len(words.get(file, ())), file))


def same_folder_largest(context, seed):
    above = set(upwards(folder_of(seed)))
    return sorted(largest(context, seed), key=lambda file: len(above.symmetric_difference(upwards(folder_of(file)))))


METHODS = {
    "repo-map": lambda context, seed: ranking.rank(context, [seed]),
    "same folder": same_folder,
    "BM25": bm25,
    "largest": largest,
    "same folder, largest first": same_folder_largest,
}


def named(context, seed, order):
    """The files under the headings of the printed bundle. Only the order differs from what the command does."""
    task, order = manifest.find(context, "repo-map"), list(dict.fromkeys([seed, *order]))
    text = build.from_ranking(context, task, [seed], order, manifest.Budget(task.budget.files, TOKENS), "markdown")
    return [file for file in re.findall(r"(?m)^### `(.+?)`", text) if file in context.files and file != seed]


def recall(files, wanted):
    return len(wanted.intersection(files)) / len(wanted)


def measure(found):
    results = {name: [] for name in METHODS}
    for context, seed, wanted in found:
        for name, method in METHODS.items():
            results[name].append((named(context, seed, method(context, seed)), wanted))
    print("| Ranking | Recall | Found | First 10 | Without tests | Files named | repo-map's lead (95%) | Won, lost |")
    for name, pairs in results.items():
        own = [(files, {file for file in wanted if role_of(file) == "source"}) for files, wanted in pairs]
        leads = [recall(*ours) - recall(*theirs) for ours, theirs in zip(results["repo-map"], pairs, strict=True)]
        draw = random.Random(0).choices
        means = sorted(statistics.fmean(draw(leads, k=len(leads))) for _ in range(2000))
        cells = [
            name,
            f"{statistics.fmean(recall(*pair) for pair in pairs):.2f}",
            f"{sum(len(wanted.intersection(files)) for files, wanted in pairs)} of {sum(len(w) for _, w in pairs)}",
            f"{statistics.fmean(recall(files[:10], wanted) for files, wanted in pairs):.2f}",
            f"{statistics.fmean(recall(files, wanted) for files, wanted in own if wanted):.2f}",
            f"{statistics.fmean(len(files) for files, _ in pairs):.0f}",
            f"{means[50]:+.2f} to {means[-51]:+.2f}",
            f"{sum(lead > 0 for lead in leads)}, {sum(lead < 0 for lead in leads)}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def fit(found):
    """The weights under which a softmax over the files makes the commits' other files likeliest."""
    examples = []
    for context, seed, wanted in found:
        files = [file for file in context.derived(ranking.CodeIndex).files if file != seed]
        signals = ranking.signals(context, seed)
        if hits := [number for number, file in enumerate(files) if file in wanted]:
            columns = [[signals[name].get(file, 0.0) for file in files] for name in ranking.WEIGHTS]
            goals = [statistics.fmean(column[number] for number in hits) for column in columns]
            examples.append((list(zip(*columns, strict=True)), columns, goals))
    weights, speeds = [0.0] * len(ranking.WEIGHTS), [0.0] * len(ranking.WEIGHTS)
    for _ in range(100):
        slopes = [-0.003 * weight for weight in weights]
        for rows, columns, goals in examples:
            odds = [math.exp(sum(map(mul, row, weights))) for row in rows]
            total = sum(odds)
            for number, (column, goal) in enumerate(zip(columns, goals, strict=True)):
                slopes[number] += (goal - sum(map(mul, column, odds)) / total) / len(examples)
        speeds = [0.9 * speed + slope for speed, slope in zip(speeds, slopes, strict=True)]
        weights = [weight + speed for weight, speed in zip(weights, speeds, strict=True)]
    print({name: round(weight, 1) for name, weight in zip(ranking.WEIGHTS, weights, strict=True)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path, help="with history; they are not changed")
    parser.add_argument("--commits", type=int, default=50)
    parser.add_argument("--skip", type=int, default=0, help="pass over this many of the newest commits that qualify")
    parser.add_argument("--fit", action="store_true", help="print the ranking's weights; use it with --skip")
    args = parser.parse_args()
    if args.fit:
        fit(case for checkout in args.checkouts for case in cases(checkout, args.skip, args.commits))
    else:
        for checkout in args.checkouts:
            measure(cases(checkout, args.skip, args.commits))


if __name__ == "__main__":
    main()
