import httpcore


def healthy(reply):
    """Judges a recorded reply."""
    with httpcore.ConnectionPool(network_backend=httpcore.MockBackend([reply])) as pool:
        return pool.request("GET", "http://example.com/health").status == 200
