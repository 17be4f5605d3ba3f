"""Who may read the dashboard. A token works once, and is exchanged for a session that a cookie holds."""

import hashlib
import secrets
import threading


class Logins:
    """The token and the sessions. A session is good only for the local user who began it.

    A browser sends its cookies to every port of a host, so another user's server on 127.0.0.1 can collect them.
    """

    def __init__(self) -> None:
        self.token = secrets.token_hex(24)
        self._sessions: set[tuple[bytes, int | None]] = set()
        self._lock = threading.Lock()

    def exchange(self, token: str, user: int | None) -> str | None:
        """Returns a new session for the right token, and replaces the token. None for a wrong one."""
        with self._lock:
            if not secrets.compare_digest(_digest(token), _digest(self.token)):
                return None
            self.token, session = secrets.token_hex(24), secrets.token_hex(24)
            self._sessions.add((_digest(session), user))
        return session

    def admits(self, session: str, user: int | None) -> bool:
        return (_digest(session), user) in self._sessions


def _digest(secret: str) -> bytes:
    """Secrets are compared by digest, so that the time that a comparison takes says nothing of them."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
