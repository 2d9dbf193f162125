"""A server on loopback that speaks OpenAI's chat protocol, and says whatever a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from slipmark.engines.language.hosted import HostedModel, ModelSettings
from tests.loopback import running


def completion(content, finish="stop", **message):
    text = content if content is None or isinstance(content, str) else json.dumps(content)
    message = {"role": "assistant", "content": text, **message}
    return 200, json.dumps({"choices": [{"index": 0, "finish_reason": finish, "message": message}]})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request | {"key": self.headers["Authorization"]})
        reply = server.replies[request["response_format"]["json_schema"]["name"]]
        status, body = reply() if callable(reply) else reply
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if body[0] == "<" else "application/json")
            self.send_header("Retry-After", "100")
            self.end_headers()
            while server.trickling and not server.closing.wait(0.02):
                self.wfile.write(b" ")
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """`replies` holds, by the name of the schema asked for, a status and a body, or their maker."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies, self.requests = {}, []
        self.trickling, self.closing = False, threading.Event()

    def says(self, schema, **content):
        self.replies[schema] = completion(content)

    def model(self, spend=lambda: True, seconds=30):
        return HostedModel(ModelSettings("test", self.url, seconds=seconds), spend)

    def heard(self):
        return json.dumps(self.requests, ensure_ascii=False)


@contextmanager
def model_server():
    with running(ModelServer()) as server:
        try:
            yield server
        finally:
            server.closing.set()
