"""A stand-in for GitLab. Every request and every answer must fit `gitlab_api`."""

import re
from urllib.parse import unquote

from tests.support.forges import USER
from tests.support.forges import gitlab_api as api
from tests.support.forges.stand_in import StandIn

_DRAFT = re.compile(r"(?i)\[draft\]|\(draft\)|draft:")
_QUICK_ACTION = re.compile(r"(?im)^/(merge|approve|close|label|ready)(?: .*)?\s*?(?:\n|$)")


class _Refused(Exception):
    """With a status and a message."""


class GitLab(StandIn):
    """`create` takes the fields of a project, and `shared_with`, a group."""

    kind, api_path, pull_refs = "gitlab", "/api/v4", "refs/merge-requests"
    is_free = False  # that tier has one reviewer

    def __init__(self, folder):
        super().__init__(folder)
        self.violations, self.quick_actions = [], []

    def close(self):
        super().close()
        assert (self.violations, self.quick_actions) == ([], [])

    def _route(self, method, path, query, body):
        try:
            name, parts = api.find(method, path)
            operation = api.OPERATIONS[name]
            given = api.parameters(operation, query, body)
            given = {key: value for key, value in given.items() if key not in ("page", "per_page")}
            answer = getattr(self, f"_on_{name}")(*map(unquote, parts), **given)
            api.check(answer, operation.gives)
        except api.Violation as violation:
            self.violations.append(f"{method} {path}: {violation}")
            return 400, {}, {"error": str(violation)}
        except _Refused as refusal:
            return refusal.args[0], {}, {"message": refusal.args[1]}
        return self._page(path, query, answer) if isinstance(answer, list) else (operation.status, {}, answer)

    def _name(self, id):
        for name, repo in self._repos.items():
            if id.lower() in (name.lower(), str(repo["id"])) and not repo.get("hidden"):
                return name
        raise _Refused(404, "404 Project Not Found")

    def _on_project(self, id):
        repo = self._repos[name := self._name(id)]
        shown = {"id": repo["id"], "path_with_namespace": name, "archived": False, "marked_for_deletion_on": None}
        shown |= {"visibility": "private" if repo["private"] else "public", "repository_access_level": "enabled"}
        if origin := repo.get("origin"):
            shown["forked_from_project"] = {"id": self._repos[origin]["id"], "path_with_namespace": origin}
        return shown | {key: value for key, value in repo.items() if key in api.PROJECT}

    def _projects(self, names, order_by="created_at", sort="desc"):
        shown = [self._on_project(name) for name in names if not self._repos[name].get("hidden")]
        return shown if sort == "asc" else shown[::-1]

    def _on_group_projects(self, group, include_subgroups=False, with_shared=True, **order):
        within = [name for name in self._repos if name.lower().startswith(f"{group.lower()}/")]
        if not within or group.lower() in self._users:
            raise _Refused(404, "404 Group Not Found")
        names = [name for name in within if include_subgroups or name.count("/") == group.count("/") + 1]
        shared = [name for name, repo in self._repos.items() if with_shared and repo.get("shared_with") == group]
        return self._projects(names + shared, **order)

    def _on_user_projects(self, user, **order):
        if user.lower() not in self._users:
            raise _Refused(404, "404 User Not Found")
        return self._projects([name for name in self._repos if name.startswith(f"{user.lower()}/")], **order)

    def _user(self, login):
        return {"id": self._users.index(login) + 1, "username": login, "name": login.title(), "state": "active"}

    def _on_users(self, username="", search=""):
        return [
            self._user(login)
            for login in self._users
            if username.lower() == login or search == f"{login}@example.invalid"
        ]

    def _on_group_members(self, group):
        if group not in self._teams:
            raise _Refused(404, "404 Group Not Found")
        return [self._user(login) for login in self._teams[group]]

    def _on_project_members(self, id, user_ids=None):
        members = [self._user(login) for login in self._users if login in self._writers[self._name(id)]]
        return [member for member in members if user_ids is None or member["id"] in user_ids]

    def _pull(self, id, iid):
        if int(iid) > len(pulls := self.pulls(self._name(id))):
            raise _Refused(404, "404 Not found")
        return pulls[int(iid) - 1]

    def _shown(self, pull):
        target = pull["base"]["repo"]
        return {
            "id": 1000 + pull["number"],
            "iid": pull["number"],
            "project_id": target["id"],
            "target_project_id": target["id"],
            "source_project_id": pull["head"]["repo"]["id"],
            "title": pull["title"],
            "description": pull["body"],
            "state": "merged" if pull["merged_at"] else pull["state"].replace("open", "opened"),
            "source_branch": pull["head"]["ref"],
            "target_branch": pull["base"]["ref"],
            "sha": pull["head"]["sha"],
            "web_url": pull["html_url"],
            "draft": pull["draft"],
            "labels": [label["name"] for label in pull["labels"]],
            "author": self._user(USER),
            "reviewers": [self._user(user["login"]) for user in pull["requested_reviewers"]],
        }

    def pulls(self, name):
        for pull in (pulls := super().pulls(name)):
            pull["draft"] = bool(_DRAFT.match(pull["title"]))
            pull["html_url"] = f"{self.url}/{name}/-/merge_requests/{pull['number']}"
        return pulls

    def _on_list(self, id, state="all", order_by="created_at", sort="desc"):
        shown = [self._shown(pull) for pull in self.pulls(self._name(id))]
        return [each for each in (shown if sort == "asc" else shown[::-1]) if state in ("all", each["state"])]

    def _on_get(self, id, iid):
        return self._shown(self._pull(id, iid))

    def _on_create(self, id, source_branch, target_branch, title, **fields):
        name = self._name(id)
        if self._is_proposed(name, source_branch, target_branch):
            raise _Refused(409, ["Another open merge request already exists for this source branch"])
        if not (self._commit(name, source_branch) and self._commit(name, target_branch)):
            raise _Refused(400, {"source_branch": ["does not exist"]})
        return self._on_update(
            id, self._open(name, name, source_branch, target_branch, title, None)["number"], **fields
        )

    def _on_update(self, id, iid, title=None, description=None, state_event=None, add_labels=(), reviewer_ids=None):
        pull = self._pull(id, iid)
        pull["title"] = title or pull["title"]
        if description is not None:
            self.quick_actions += _QUICK_ACTION.findall(description := description.replace("\r", ""))
            pull["body"] = _QUICK_ACTION.sub("", description).rstrip()
        if state_event:
            pull["state"] = {"close": "closed", "reopen": "open"}[state_event]
        self._label(self._name(id), pull, add_labels)
        if reviewer_ids is not None:
            kept = reviewer_ids[:1] if self.is_free else reviewer_ids
            pull["requested_reviewers"] = [{"login": self._users[each - 1]} for each in kept]
        return self._on_get(id, iid)

    def _on_approvals(self, id, iid):
        reviews = self._pull(id, iid)["reviews"]
        latest = {review["user"]["login"]: review["state"] for review in reviews if review["state"] != "COMMENTED"}
        approvers = [{"user": self._user(login)} for login, state in latest.items() if state == "APPROVED"]
        return {"approved": True, "approved_by": approvers}  # since none is required
