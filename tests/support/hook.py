"""A webhook's server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SILENCE = None


class Hook(ThreadingHTTPServer):
    """It gives the `answers` in turn, each a status with headers or SILENCE, and then `usual`."""

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}/hooks/s3cret"
        self.url = f"http://{self.address}"
        self.answers, self.usual = list(answers), (200, {})
        self.posts, self.headers, self.closing = [], [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def on_post(self):
        """Called when a post is kept, before its sender hears so."""

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server
        hook.headers.append(self.headers)
        hook.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        hook.on_post()
        if (answer := hook.answers.pop(0) if hook.answers else hook.usual) is SILENCE:
            hook.closing.wait()
            return
        self.send_response(answer[0])
        for name, value in (answer[1] | {"Content-Length": str(len(self.path))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.path.encode())  # as an error page that repeats the secret would

    def log_message(self, *_):
        pass
