"""The names and types that GitLab's OpenAPI file gives to the part of the API that codegenie uses.

Merge requests and a group's members are from doc/api/openapi/openapi_v3.yaml of GitLab 19.6. What is marked "v2" is
from an earlier release's openapi_v2.yaml. The files are generated, and where they cannot be right, a comment says so.
"""

import re
from typing import NamedTuple

# A shape is a type, a tuple of allowed values, a list of one shape, or a dict of the fields that may be there.
USER = {"id": int, "username": str, "name": str, "state": str}
PROJECT = {  # v2, which calls `mirror` a string, as it does every field that was given no type
    "id": int,
    "path_with_namespace": str,
    "archived": bool,
    "mirror": bool,
    "visibility": str,
    "repository_access_level": str,
    "marked_for_deletion_on": str,
    "forked_from_project": {"id": int, "path_with_namespace": str},
}
MERGE_REQUEST = {
    **dict.fromkeys(("id", "iid", "project_id", "source_project_id", "target_project_id"), int),
    **dict.fromkeys(("title", "description", "state", "source_branch", "target_branch", "sha", "web_url"), str),
    "draft": bool,
    "labels": [str],
    "author": USER,
    "reviewers": [USER],  # the file has one object here, and for `approved_by` and the answer of /users
}
APPROVALS = {"approved": bool, "approved_by": [{"user": USER}]}  # v2

_PAGED = {"page": int, "per_page": int}
_SORTED = _PAGED | {"sort": ("asc", "desc")}
_PROJECTS = _SORTED | {"order_by": ("id", "name", "path", "created_at", "updated_at"), "archived": bool}
_WRITABLE = {"title": str, "description": str, "target_branch": str, "reviewer_ids": [int], "add_labels": [str]}
_STATES = ("opened", "closed", "locked", "merged", "all")


class Operation(NamedTuple):
    method: str
    path: str
    takes: dict  # in the query of a GET, or else in the body
    gives: object
    required: tuple = ()
    status: int = 200


_REQUESTS = "/projects/{id}/merge_requests"
OPERATIONS = {
    "group_projects": Operation(  # v2
        "GET", "/groups/{id}/projects", _PROJECTS | {"include_subgroups": bool, "with_shared": bool}, [PROJECT]
    ),
    "user_projects": Operation("GET", "/users/{user_id}/projects", _PROJECTS, [PROJECT]),  # v2
    "project": Operation("GET", "/projects/{id}", {}, PROJECT),
    "users": Operation("GET", "/users", _PAGED | {"username": str, "search": str}, [USER]),  # v2
    "group_members": Operation("GET", "/groups/{id}/members", _PAGED, [USER]),
    "project_members": Operation("GET", "/projects/{id}/members/all", _PAGED | {"user_ids": [int]}, [USER]),  # v2
    "list": Operation(
        "GET", _REQUESTS, _SORTED | {"state": _STATES, "order_by": ("created_at", "updated_at")}, [MERGE_REQUEST]
    ),
    "create": Operation(
        "POST",
        _REQUESTS,
        _WRITABLE | {"source_branch": str},
        MERGE_REQUEST,
        required=("title", "source_branch", "target_branch"),
        status=201,
    ),
    "get": Operation("GET", _REQUESTS + "/{merge_request_iid}", {}, MERGE_REQUEST),
    "update": Operation(
        "PUT", _REQUESTS + "/{merge_request_iid}", _WRITABLE | {"state_event": ("close", "reopen")}, MERGE_REQUEST
    ),
    "approvals": Operation("GET", _REQUESTS + "/{merge_request_iid}/approvals", {}, APPROVALS),
}


class Violation(Exception):
    pass


def find(method, path):
    """The operation's name, and the parts of the path that it leaves open."""
    for name, operation in OPERATIONS.items():
        if method == operation.method and (found := re.fullmatch(re.sub(r"{\w+}", "([^/]+)", operation.path), path)):
            return name, found.groups()
    raise Violation("there is no such operation")


def parameters(operation, query, body):
    """The request's parameters, with their types."""
    given = body | {name: _parsed(text, operation.takes.get(name)) for name, text in query.items()}
    check(given, operation.takes)
    if missing := [name for name in operation.required if name not in given]:
        raise Violation(f"{missing[0]} is missing")
    return given


def _parsed(text, shape):
    if isinstance(shape, list):
        return [_parsed(part, shape[0]) for part in text.split(",")]
    if shape is bool:
        return {"true": True, "false": False}.get(text, text)
    return int(text) if shape is int and text.isdecimal() else text


def check(value, shape):
    if isinstance(shape, dict) and isinstance(value, dict):
        for name, field in value.items():
            if name not in shape:
                raise Violation(f"{name} is unknown")
            if field is not None:
                check(field, shape[name])
    elif isinstance(shape, list) and isinstance(value, list):
        for item in value:
            check(item, shape[0])
    elif not (value in shape if isinstance(shape, tuple) else type(value) is shape):
        raise Violation(f"{value!r} is not {shape}")
