from urllib3.util import Retry, parse_url

POLICY = Retry(total=3, status_forcelist=[503], allowed_methods=["GET"])


def retries(method, url, status):
    return parse_url(url).scheme == "https" and POLICY.is_retry(method, status)
