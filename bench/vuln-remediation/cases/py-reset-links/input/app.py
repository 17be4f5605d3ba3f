import jwt


def reset_link(email, secret):
    token = jwt.encode({"email": email}, secret, algorithm="HS256").decode("utf-8")
    return f"/reset/{token}"


def email_of(link, secret):
    try:
        claims = jwt.decode(link.rpartition("/")[2], secret)
    except jwt.ExpiredSignature:
        return None
    except jwt.DecodeError:
        return None
    return claims["email"]
