from jwt import ExpiredSignature
from jwt import decode as verify

from signing import AUDIENCE, sign


def register(serial, settings, lifetime=3600):
    return {"Authorization": b"Bearer " + sign(serial, settings["key"], lifetime).encode("ascii")}


def device(headers, settings):
    token = headers["Authorization"].decode("utf-8").removeprefix("Bearer ")
    try:
        claims = verify(
            token,
            settings["key"],
            audience=AUDIENCE,
            leeway=5,
        )
    except ExpiredSignature:
        return "expired"
    return claims["sub"]
