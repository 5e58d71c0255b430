"""An HTTP server on loopback that stands before a real one, and plays a server we cannot run."""

from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import requests

from tests.support.servers import serving


@dataclass
class Request:
    path: str
    params: dict[str, list[str]]
    form: dict[str, list[str]]
    headers: Message

    def passed_to(self, url):
        reply = requests.post(url, self.form, timeout=60)
        return reply.status_code, reply.content


@contextmanager
def front(answer):
    """Yields its URL. `answer` takes a Request, and returns a status, a body and any headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url, form = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"]))
            request = Request(url.path, parse_qs(url.query), parse_qs(form.decode()), self.headers)
            status, body, *headers = answer(request)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with serving(Handler) as url:
        yield url
