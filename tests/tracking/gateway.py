"""Stands between a mirror and a real MLflow server, to ask for credentials or to break."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Gateway(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.upstream = urlsplit(upstream).netloc
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.authorization = None
        self.down = False
        self.refused = 0
        self.lose_answer_to = set()
        """Ends of paths. The server carries out the next such request, and its answer is lost."""


class Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        gateway = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if gateway.down:
            gateway.refused += 1
            return
        if gateway.authorization not in (None, self.headers["Authorization"]):
            self.send_error(401)
            return
        with closing(HTTPConnection(gateway.upstream)) as upstream:
            headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
            upstream.request(self.command, self.path, body, headers)
            answer = upstream.getresponse()
            content = answer.read()
        if lost := set(filter(self.path.endswith, gateway.lose_answer_to.copy())):
            gateway.lose_answer_to -= lost
            return
        self.send_response(answer.status)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = forward

    def log_message(self, *_):
        pass


@contextmanager
def gateway_to(upstream):
    with Gateway(upstream) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield gateway
        finally:
            gateway.shutdown()
