"""Releases of slurmrestd that the lab does not have, as a stand-in."""

import json
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from alerter.core.errors import Failure
from alerter.schedulers.registry import open_source
from tests.support.listings import number, record

TASKS = [
    record(job_id, 1000, array_job_id=number(70), array_task_id=number(task))
    for job_id, task in ((71, 1), (70, 2))
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        served = f"/v0.0.{self.server.version}/" in self.path
        self.send_response(self.server.status if served else 404)
        self.end_headers()
        self.wfile.write(self.server.reply.encode())

    def do_DELETE(self):
        self.server.deleted.append(self.path.rpartition("/")[2])
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(site):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.version, server.status, server.deleted = 44, 200, []
        server.reply = json.dumps({"jobs": TASKS})
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        (site.folder / "token").write_text("hunter2")
        url = f"http://127.0.0.1:{server.server_port}"
        site.configure(
            jobs={"source": "slurmrestd", "url": url, "token_file": "token", "username": "root"}
        )
        yield server
        server.shutdown()


def test_an_upgrade_of_slurm_needs_no_restart(site, server):
    source = open_source(site.config.jobs)
    for server.version in 38, 42, 46:
        assert [job.label for job in source.listing(0)] == ["70_1", "70_2"]


@pytest.mark.parametrize(("version", "deleted"), [(40, ["71"]), (42, ["70_1", "70_2"])])
def test_no_release_is_given_a_name_that_it_takes_for_the_array(site, server, version, deleted):
    server.version, source = version, open_source(site.config.jobs)
    first, last = source.listing(0)
    source.cancel(first)
    with pytest.raises(Failure, match="whole array") if version == 40 else nullcontext():
        source.cancel(last)
    assert server.deleted == deleted


@pytest.mark.parametrize(("level", "deleted"), [("None", []), ("Operator", ["70_1"])])
def test_only_an_operators_cancel_is_sent(site, server, level, deleted):
    server.reply = json.dumps({"jobs": TASKS, "users": [{"administrator_level": [level]}]})
    site.configure(jobs=site.settings["jobs"] | {"username": "alerter"})
    source = open_source(site.config.jobs)
    with nullcontext() if deleted else pytest.raises(Failure, match="must be an operator"):
        source.cancel(source.listing(0)[0])
    assert server.deleted == deleted


@pytest.mark.parametrize(
    ("status", "reply", "said"),
    [
        (504, '{"jobs": [], "errors": [{"error": "Socket timed out"}]}', "Socket timed out"),
        (200, '{"jobs": [], "errors": [{"error": "Unspecified"}]}', "Unspecified"),
        (200, json.dumps({"jobs": TASKS})[:-9], "not a whole"),
        (511, "Bad token hunter2", "The token was refused"),
        (302, "", "HTTP 302"),
    ],
)
def test_a_failed_reply_is_not_an_empty_cluster(site, server, status, reply, said):
    server.status, server.reply = status, reply
    result = site.run("jobs")
    assert result.status == 1
    assert result.out == ""
    assert said in result.err
    assert "hunter2" not in result.err


@pytest.mark.parametrize("status", [200, 500, 502])
def test_a_listing_that_fails_for_want_of_slurmdbd_says_so(site, server, status):
    error = {"description": "openapi_get_db_conn() failed to open slurmdb connection"}
    server.status, server.reply = status, json.dumps({"jobs": [], "errors": [error]})
    result = site.run("jobs")
    assert result.status == 1
    assert "needs slurmdbd even to list jobs" in result.err


def test_a_task_whose_array_is_not_listed_is_not_cancelled(site, server):
    server.reply = server.reply.replace("array_job_id", "array_id")
    source = open_source(site.config.jobs)
    with pytest.raises(Failure, match="array_job_id"):
        source.cancel(source.listing(0)[1])
    assert server.deleted == []
