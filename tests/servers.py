"""A web server on this machine, which answers as a test tells it to and can imitate faults."""

import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.keys, self.logins = [], set(), set()
        self.faults = {}  # by a part of the address: what to do instead, once for each entry
        self.answer = None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, unquote(self.path)
        server.requests.append(address)
        server.keys.add(self.headers.get("X-Api-Key"))
        server.logins.add(self.headers.get("Authorization"))
        status, body = (500, "raw bracket") if re.search(r'[<>"\[\]]', self.path) else server.answer(address)
        body = body if isinstance(body, bytes) else body.encode("latin1")
        length = len(body)
        fault = next((faults.pop(0) for part, faults in server.faults.items() if part in address and faults), None)
        if isinstance(fault, int):
            status, body, length = fault, b"busy", 4
        elif fault == "dropped":
            body = body[: len(body) // 2]
        elif fault == "cut":
            body, length = body[:-40], length - 40
        elif fault == "error midway":
            body += b'Error {\n    code=500;\n    message="out of memory";\n}\n'
            length = len(body)
        self.send_response(status)
        if status == 302:
            self.send_header("Location", body.decode())
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
