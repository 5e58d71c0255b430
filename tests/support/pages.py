"""The real web server over a story's cycles, and a reader of what it serves."""

import re
from contextlib import ExitStack
from html import unescape

import requests

from alerter.service.health import Health
from alerter.web.server import Server
from tests.support.servers import free_port

IDLE = "max(gpu.util) < 1% over 30m on any gpu"
LOGIN = {"viewer_header": "X-Remote-User", "proxy": "127.0.0.1", "admins": "root"}


def _words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


class Pages(ExitStack):
    def __init__(self, story):
        super().__init__()
        self.story, self.port, self.server = story, free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        story.site.rule(IDLE)
        self.configure()

    def configure(self, **web):
        self.story.site.configure(web={"listen": self.port, **web})

    def start(self):
        self.server = Server(self.story.site.config, Health())
        self.callback(self.server.close)

    def run(self, length):
        """The story's cycles, of which the last is published."""
        if not self.server:
            self.start()
        self.story.run(length)
        self.server.publish(self.story._cycle.latest)

    def get(self, path, viewer=None, **headers):
        headers |= {"X-Remote-User": viewer} if viewer else {}
        return requests.get(self.url + path, headers=headers, timeout=60)

    def html(self, path, viewer=None):
        reply = self.get(path, viewer)
        assert reply.status_code == 200, reply.text
        return reply.text

    def words(self, path, viewer=None):
        """The page as it reads."""
        return _words(self.html(path, viewer))

    def rows(self, query="", viewer=None):
        """The rows of the list as they read, by the job's label."""
        rows = re.findall(r'<th scope="row">.*?</tr>', self.html(f"/{query}", viewer), re.S)
        return {words.split()[0]: words for words in map(_words, rows)}

    def listed(self, query="", viewer=None):
        return re.findall(r'href="\./jobs/(\w+)"', self.html(f"/{query}", viewer))

    def metrics(self, job, period="1h"):
        """The reply, and its values by metric, node and GPU."""
        reply = self.get(f"/api/jobs/{job}/metrics?period={period}")
        assert reply.status_code == 200, reply.text
        found = reply.json()
        return found, {(s["metric"], s["node"], s["gpu"]): s["values"] for s in found["series"]}
