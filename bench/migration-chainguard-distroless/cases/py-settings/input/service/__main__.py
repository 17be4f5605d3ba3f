from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import tomli


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        text = tomli.loads(Path("/etc/settings.toml").read_text())["region"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())


HTTPServer(("", 8000), Handler).serve_forever()
