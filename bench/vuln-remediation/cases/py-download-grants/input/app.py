import time

import jwt


class Grants:
    def __init__(self, key):
        self.key = key

    def grant(self, path, seconds):
        claims = {"path": path, "exp": int(time.time()) + seconds}
        return jwt.encode(claims, self.key, algorithm="HS256").decode("utf-8")

    def status(self, grant, path):
        try:
            return 200 if jwt.decode(grant, self.key)["path"] == path else 403
        except jwt.ExpiredSignature:
            return 410
