from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import six


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        Path("last").write_text(self.path)
        text = six.ensure_str(str(Path("last").resolve()))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())


HTTPServer(("", 8000), Handler).serve_forever()
