import time

import jwt as pyjwt

AUDIENCE = "devices"


def sign(serial, key, lifetime):
    claims = {"sub": serial, "aud": AUDIENCE, "exp": int(time.time()) + lifetime}
    return pyjwt.encode(claims, key).decode("utf-8")
