"""A stand-in for Slurm-web's gateway, with the routes and default filters of its release 6."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

LISTED = "account cpus gres_detail job_id job_state node_count nodes partition qos tasks user_name"
_ACCOUNTED = "association comment group name nodes partition qos state steps time tres user"
_CONTROLLED = "batch_flag cpus gres_detail node_count partition shared tasks tres_req_str"


def _only(fields, record):
    return {name: record[name] for name in fields.split() if name in record}


class Gateway(HTTPServer):
    def __init__(self, slurmrestd):
        """`slurmrestd("slurmdb", "job/7")` gives that server's reply."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.slurmrestd, self.listed, self.password = slurmrestd, LISTED, None
        self.asked, self.sessions = [], set()

    def section(self, **settings):
        url = f"http://127.0.0.1:{self.server_port}"
        return {"source": "slurm-web", "url": url, "cluster": "orion", **settings}

    def answer(self, path, token, form):
        self.asked.append(path := path.removeprefix("/api/"))
        if path in ("login", "anonymous"):
            if form.get("password") != self.password:
                return 401, {"description": "Invalid user or password"}
            self.sessions.add(token := f"session{len(self.asked)}")
            return 200, {"token": token}
        if token not in self.sessions:
            return 401, {"description": "Token is expired"}
        _, cluster, path = path.split("/", 2)
        if cluster != "orion":
            return 404, {"description": f"cluster {cluster} not found"}
        if path == "jobs":
            return 200, [_only(self.listed, job) for job in self.slurmrestd("slurm", path)["jobs"]]
        if path == "nodes":
            nodes = self.slurmrestd("slurm", path)["nodes"]
            return 200, [_only("name cpus gres", node) for node in nodes]
        if not (accounted := self.slurmrestd("slurmdb", path)["jobs"]):
            return 404, {"description": "Job not found"}
        controlled = self.slurmrestd("slurm", path)["jobs"]
        return 200, _only(_ACCOUNTED, accounted[0]) | _only(_CONTROLLED, controlled[0])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, reply = self.server.answer(self.path, token, form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def gateway(slurmrestd):
    with Gateway(slurmrestd) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
