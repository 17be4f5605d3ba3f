"""A running dashboard, as a browser sees it."""

import html
import http.client
import re
from contextlib import closing
from urllib.parse import urlsplit


class Site:
    def __init__(self, process):
        """The process's output and errors are text pipes."""
        self.process, self.address, self.cookie = process, urlsplit(process.stdout.readline().strip()), ""
        self.url = f"http://{self.address.netloc}"

    def enter(self):
        """Spends the token, and keeps the cookie. Gives the header that set it."""
        response, _ = self._ask("GET", f"/?{self.address.query}", {})
        assert response.status == 200
        self.cookie = response.headers["Set-Cookie"].partition(";")[0]
        self.read_next_address()
        return response.headers["Set-Cookie"]

    def read_next_address(self):
        self.address = urlsplit(next(line.split()[-1] for line in self.process.stderr if "?token=" in line))

    def get(self, path, method="GET", **headers):
        response, text = self._ask(method, path, {"Cookie": self.cookie} | headers)
        return response.status, text

    def _ask(self, method, path, headers):
        with closing(http.client.HTTPConnection(self.address.netloc, timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response, response.read().decode()

    def crawl(self):
        """Every page that a link leads to."""
        pages, waiting = {}, ["/"]
        while waiting:
            if (path := waiting.pop()) not in pages:
                status, pages[path] = self.get(path)
                assert status == 200, (path, pages[path])
                waiting += map(html.unescape, re.findall(r'(?:href|src)="(?!data:|#)(.*?)["#]', pages[path]))
        return pages
