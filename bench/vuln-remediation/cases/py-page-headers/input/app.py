from werkzeug.datastructures import Headers
from werkzeug.urls import url_encode, url_quote


def paging(collection, page, pages):
    headers = Headers()
    for relation, number in (("prev", page - 1), ("next", page + 1)):
        if 1 <= number <= pages:
            query = url_encode({"page": number})
            headers.add("Link", f'</{url_quote(collection)}?{query}>; rel="{relation}"')
    return headers.getlist("Link")
