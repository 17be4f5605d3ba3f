"""A repository on a forge, with what its people and its nightly job do."""

import json

from tests.support.forges import until


class Hosted:
    def __init__(self, forge, project, name="acme/app"):
        self.forge, self.project, self.name = forge, project, name
        forge.host(project, name)

    def propose(self, *flags):
        result = self.project.fix("--open-pr", *flags)
        assert result.code < 2, (result.err, result["blockers"])
        return result

    def push(self, files=None, branch="main"):
        if files:
            self.project.commit(files)
        self.forge.git(self.project, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")

    def pull(self):
        self.forge.git(self.project, "pull", "--quiet", "--ff-only", "origin", "main")

    def merge(self, number):
        self.forge.merge(self.name, number)
        self.pull()

    def close(self, number):
        self.forge.close_pull(self.name, number)

    def shown(self, number):
        return self.forge.pulls(self.name)[number - 1]

    def tip(self, number):
        self.forge.git(self.project, "fetch", "--quiet", "--prune", "origin")
        return self.project.git("rev-parse", f"origin/{self.shown(number)['head']['ref']}")

    def add_commit(self, number, files):
        self.project.git("checkout", "--quiet", "--detach", self.tip(number))
        self.push(files, self.shown(number)["head"]["ref"])
        commit = self.project.git("rev-parse", "HEAD")
        self.project.git("checkout", "--quiet", "main")
        until(lambda: self.shown(number)["head"]["sha"] == commit)
        return commit

    def open(self, lockfile="package-lock.json"):
        """What each open pull request changes, by its number, as git shows it."""
        self.forge.git(self.project, "fetch", "--quiet", "--prune", "origin")
        found = {}
        for pull in (pull for pull in self.forge.pulls(self.name) if pull["state"] == "open"):
            head = f"origin/{pull['head']['ref']}"
            start = self.project.git("merge-base", head, f"origin/{pull['base']['ref']}")
            before, after = (self.locked(commit, lockfile) for commit in (start, head))
            found[pull["number"]] = " ".join(sorted(after - before))
        return found

    def locked(self, commit, lockfile):
        packages = json.loads(self.project.git("show", f"{commit}:{lockfile}"))["packages"]
        return {f"{place.rpartition('/')[2]}@{entry['version']}" for place, entry in packages.items() if place}


def actions(result):
    return {pull["number"]: pull["action"] for pull in result["pull_requests"]}


def flawed(estate, name, fixed, severity="HIGH", **fields):
    """Publishes a package at 1.0.0 and at a release that fixes its advisory."""
    estate.registry.publish(f"{name}@1.0.0")
    estate.registry.publish(f"{name}@{fixed}", **fields)
    estate.world.advise(name.upper(), name, fixed, severity=severity)
