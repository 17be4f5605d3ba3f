"""A stand-in for GitHub that follows its API's documentation."""

import re

from tests.support.forges import USER
from tests.support.forges.stand_in import NOT_FOUND, StandIn

_NO_DRAFTS = "Draft pull requests are not supported in this repository."


def _invalid(message="Validation Failed"):
    return 422, {}, {"message": message}


class GitHub(StandIn):
    """A repository that is created with `drafts=False` has none."""

    kind, api_path, pull_refs = "github", "/api/v3", "refs/pull"
    is_app = False  # whether the token is that of an app's installation, and not the user's

    def _route(self, method, path, query, body):
        if path == "/api/graphql":
            return self._mutate(body["query"], *body["variables"]["id"].split("#"))
        if path == "/search/users":
            return 200, {}, {"items": [{"login": login} for login in self._users if f"{login}@" in query["q"]]}
        if not path.startswith("/repos/"):
            return self._account(path.lower(), query)
        found = re.fullmatch(r"/repos/([^/]+/[^/]+)(?:/(pulls|issues)(?:/(\d+)(/\w+)?)?)?", path)
        if not found or (name := found[1]) not in self._repos:
            return NOT_FOUND
        if not found[2]:
            return 200, {}, self._repos[name]
        if len(body.get("body", "")) > 65536:
            return _invalid()
        pulls = self.pulls(name)
        if not found[3] and method == "GET":
            return self._page(
                path, query, [p for p in pulls[::-1] if query.get("state", "open") in ("all", p["state"])]
            )
        if not found[3]:
            return self._create(name, **body)
        if int(found[3]) > len(pulls):
            return NOT_FOUND
        pull = pulls[int(found[3]) - 1]
        match method, found[2], found[4]:
            case "GET" | "PATCH", "pulls", None:
                pull |= {key: body[key] for key in ("title", "body", "state") if key in body}
                return 200, {}, pull
            case "GET", "pulls", "/reviews":
                return self._page(path, query, pull["reviews"])
            case "POST", "pulls", "/requested_reviewers":
                return self._request(name, pull, **body)
            case "POST", "issues", "/labels":
                self._label(name, pull, body["labels"])
                return 200, {}, pull["labels"]
        return NOT_FOUND

    def _create(self, name, head, base, title, body, draft=False):
        if self._is_proposed(name, head, base) or not (self._commit(name, head) and self._commit(name, base)):
            return _invalid()
        if draft and not self._repos[name].get("drafts", True):
            return _invalid(_NO_DRAFTS)
        pull = self._open(name, name, head, base, title, body)
        pull["draft"] = draft
        return 201, {}, pull

    def _mutate(self, query, name, number):
        mutation = re.search(r"(\w+)\(input: \{pullRequestId: \$id\}\)", query)[1]
        draft = {"convertPullRequestToDraft": True, "markPullRequestReadyForReview": False}[mutation]
        if draft and not self._repos[name].get("drafts", True):
            return 200, {}, {"data": {mutation: None}, "errors": [{"message": _NO_DRAFTS}]}
        self._pulls[name][int(number) - 1]["draft"] = draft
        return 200, {}, {"data": {mutation: {"clientMutationId": None}}}

    def _request(self, name, pull, reviewers=(), team_reviewers=()):
        users = [login for login in reviewers if login in self._users]
        if USER in users:
            return _invalid("Review cannot be requested from pull request author.")
        teams = {f"{name.partition('/')[0]}/{team}" for team in team_reviewers}
        if {*users} - self._writers[name] or teams - self._teams.keys():
            return _invalid("Reviews may only be requested from collaborators.")
        pull["requested_reviewers"] += [{"login": u} for u in users if {"login": u} not in pull["requested_reviewers"]]
        pull["requested_teams"] += [{"slug": t} for t in team_reviewers if {"slug": t} not in pull["requested_teams"]]
        return 201, {}, pull

    def _account(self, path, query):
        kind, owner, listing = re.fullmatch(r"/(\w+)(?:/(?!repos$)([^/]+))?(/repos)?", path).groups()
        if kind == "installation":
            status, headers, items = self._page(path, query, self._readable(USER))
            return status, headers, {"total_count": len(self._readable(USER)), "repositories": items}
        if kind == "user" and self.is_app:
            return 403, {}, {"message": "Resource not accessible by integration"}
        if kind == "orgs" and owner == USER:
            return NOT_FOUND
        owner = owner or USER
        if not listing:
            private = sum(repo["private"] for name, repo in self._repos.items() if name.startswith(f"{owner}/"))
            return 200, {}, {"login": owner, "email": f"{owner}@example.invalid", "owned_private_repos": private}
        return self._page(path, query, [r for r in self._readable(owner) if kind != "users" or not r["private"]])

    def _readable(self, owner):
        return [repo for name, repo in self._repos.items() if name.startswith(f"{owner}/") and not repo.get("hidden")]
