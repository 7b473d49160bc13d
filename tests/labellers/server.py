"""A mock of an OpenAI-compatible server on loopback, which knows a few names."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAMES = {"Ana": "PER", "Oslo": "LOC", "New York": "LOC"}


def completion(content, finish="stop", **more):
    message = {"role": "assistant", "content": content, **more}
    return 200, {"choices": [{"index": 0, "finish_reason": finish, "message": message}]}


def failure(status, message="no", headers=None, **more):
    return status, {"error": {"message": message, **more}}, {"retry-after-ms": "1"} | (headers or {})


def well(text, body=None):
    return completion(json.dumps({"entities": [{"text": k, "type": v} for k, v in NAMES.items() if k in text]}))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = json.loads(body["messages"][-1]["content"].split("\n")[-1])["text"]
        self.server.seen.append({"path": self.path, "headers": self.headers, "body": body, "text": text})
        status, answer, *headers = self.server.behave(text, body)
        pieces = [json.dumps(answer).encode()] if isinstance(answer, dict) else answer
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(behave=well):
    """`behave(text, body)` gives a status, an object or pieces of bytes, and any headers. `seen` has the requests."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.behave, server.seen, server.over = behave, [], threading.Event()
    server.address = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.over.set()
        server.shutdown()
        server.server_close()
