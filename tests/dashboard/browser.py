"""Headless Chromium, driven through its DevTools pipe. No name resolves, so it reaches only 127.0.0.1."""

import json
import os
import subprocess
from itertools import count

from tests.support.tools import program

_FLAGS = (
    "--headless", "--disable-gpu", "--disable-background-networking", "--no-proxy-server", "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars",
)  # fmt: skip


class Browser:
    def __init__(self, folder):
        flags = [*_FLAGS, f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program("chromium"), *flags]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=os.environ | {"TMPDIR": "/tmp"}, **pipes)
        self._ids, self._unread, self._session, self._events = count(1), b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Log.enable")

    def close(self):
        with self._process:
            self._process.stdin.close()

    def call(self, method, **params):
        id = next(self._ids)
        self._process.stdin.write(json.dumps({"id": id, "method": method, "params": params} | self._session).encode())
        self._process.stdin.write(b"\0")
        self._process.stdin.flush()
        while (message := self._read()).get("id") != id:
            pass
        return message["result"]

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def resize(self, width, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def open(self, url):
        self._events.clear()
        self.call("Page.navigate", url=url)
        self._wait()

    def click(self, selector):
        self._events.clear()
        self.value(f"document.querySelector({json.dumps(selector)}).click()")
        self._wait()

    def complaints(self):
        """What the console has said of this page, such as that its policy blocked something."""
        return [event["params"]["entry"]["text"] for event in self._events if event["method"] == "Log.entryAdded"]

    def _wait(self):
        while all(event["method"] != "Page.loadEventFired" for event in self._events):
            self._read()

    def _read(self):
        while b"\0" not in self._unread:
            data = self._process.stdout.read1(1 << 20)
            assert data, "Chromium has ended"
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\0")
        if "method" in (message := json.loads(line)):
            self._events.append(message)
        return message
