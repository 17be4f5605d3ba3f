"""Only whoever has the printed address can read the dashboard."""

import os
import socket
import subprocess

import pytest

from codegenie.dashboard.access import Logins, user_of

ROUTES = ("/", "/fleet/a", "/fix/1", "/evals", "/evals/a/b", "/memory", "/spend", "/events", "/style.css", "/none")


def test_without_the_token_every_route_is_refused(serve):
    site = serve(enter=False)
    asked = [site.get(path, method) for path in ROUTES for method in ("GET", "HEAD", "POST", "OPTIONS")]
    asked += [site.get(f"/?token={token}") for token in ("", "0" * 48, "%ff", site.address.query[6:-1])]
    asked += [site.get("/", Cookie=cookie) for cookie in ("=", "a", f"a={site.address.query[6:]}", "a=\xe9")]
    assert {status for status, _ in asked} == {403}


def test_a_token_works_once_and_another_is_printed(serve):
    site, other = serve(enter=False), serve()
    first = f"/?{site.address.query}"
    assert site.get(first, Host="evil.example")[0] == 403
    assert {"HttpOnly", "SameSite=Strict"} <= set(site.enter().split("; "))
    assert (site.get(first, Cookie="")[0], site.get(first)[0]) == (403, 200)

    earlier = site.cookie
    site.enter()
    assert [site.get("/", Cookie=cookie)[0] for cookie in (earlier, site.cookie, other.cookie)] == [200, 200, 403]
    assert site.cookie.partition("=")[0] != other.cookie.partition("=")[0]
    assert site.get("/", Cookie=f'odd "cookie; {other.cookie}; {site.cookie}')[0] == 200


def test_a_session_is_good_only_for_the_user_who_began_it():
    access = Logins()
    session = access.exchange(access.token, 1000)
    assert [access.admits(session, user) for user in (1000, 1001, None)] == [True, False, False]


def test_the_user_at_the_other_end_is_known():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
        server.accept()[0] as connection,
    ):
        assert user_of(connection) == os.getuid()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_cookie_is_of_no_use_to_another_user(serve):
    site = serve()
    request = f"GET / HTTP/1.0\r\nHost: localhost\r\nCookie: {site.cookie}\r\n\r\n"
    command = ["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{site.address.port}; cat >&3; cat <&3"]
    answers = [
        subprocess.run(command, input=request, capture_output=True, text=True, user=user, cwd="/").stdout
        for user in ("root", "nobody")
    ]
    assert [answer.split()[1] for answer in answers] == ["200", "403"]
