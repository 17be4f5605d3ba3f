import idna


def to_ascii(address):
    user, _, domain = address.rpartition("@")
    return f"{user}@{idna.encode(domain, uts46=True).decode()}"
