from werkzeug import Response, urls


class Provider:
    def __init__(self, base, client_id):
        self.base = base
        self.client_id = client_id

    def endpoint(self, name):
        return urls.url_join(self.base, name)

    def consent(self, scopes, state):
        query = urls.url_encode(
            [
                ("client_id", self.client_id),
                ("scope", " ".join(scopes)),
                ("state", state),
            ]
        )
        return Response(status=303, headers={"Location": f"{self.endpoint('authorize')}?{query}"})
