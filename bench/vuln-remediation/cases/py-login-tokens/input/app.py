import jwt


def issue(user, key):
    return jwt.encode({"sub": user}, key, algorithm="HS256").decode()


def user_of(token, key):
    try:
        return jwt.decode(token, key)["sub"]
    except jwt.InvalidTokenError:
        return None
