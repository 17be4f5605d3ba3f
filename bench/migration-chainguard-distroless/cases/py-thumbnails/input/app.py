from http.server import BaseHTTPRequestHandler, HTTPServer

from stamp import stamp


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        text = stamp() if self.path == "/stamp" else "ready"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())


HTTPServer(("", 8000), Handler).serve_forever()
