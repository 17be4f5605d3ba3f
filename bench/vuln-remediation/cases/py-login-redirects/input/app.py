from werkzeug.urls import url_encode, url_join, url_quote, url_unquote
from werkzeug.utils import redirect

SITE = "https://example.com/"


def to_login(next_path):
    return redirect(url_join(SITE, "login") + "?" + url_encode({"next": next_path}))


def to_profile(name):
    return redirect("/people/" + url_quote(name))


def profile_name(path):
    return url_unquote(path.removeprefix("/people/"))
