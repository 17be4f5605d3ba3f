import requests


def search(words):
    request = requests.Request("POST", "https://example.com/find", params={"q": words}, json={"limit": 5})
    return requests.Session().prepare_request(request)
