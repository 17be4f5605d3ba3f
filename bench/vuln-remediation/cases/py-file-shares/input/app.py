from werkzeug.urls import iri_to_uri, url_quote as percent_encode, url_unquote
from werkzeug.utils import secure_filename


def disposition(filename):
    fallback = secure_filename(filename)
    return f"attachment; filename={fallback}; filename*=UTF-8''{percent_encode(filename, safe='')}"


def folders(path):
    return list(map(url_unquote, path.strip("/").split("/")))


def share_link(storage, key):
    return iri_to_uri(storage.url_join("shared", key))
