def application(environ, start_response):
    start_response("200 OK", [])
    return [(environ["PATH_INFO"].strip("/").lower().replace("_", "-") or "ready").encode()]
