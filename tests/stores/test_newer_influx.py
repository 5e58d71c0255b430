"""InfluxDB 2 and 3, simulated: what their manuals and source say they do differently from 1.x,
played by a server that stands before a real 1.x."""

import json
import re
from base64 import b64encode

import pytest

from tests.support import scene
from tests.support.front import front
from tests.support.metrics import writers

START = scene.recent_start()
AT = START + scene.LENGTH + 120
METRICS = ["cpu.cores", "mem.used", "gpu.util"]
LOGINS = "Token s3cret", f"Basic {b64encode(b'anyone:s3cret').decode()}"


def version_2(influx):
    def answer(request):
        if request.headers["Authorization"] not in LOGINS:  # Bearer is refused
            return 401, b'{"code":"unauthorized","message":"Unauthorized"}'
        return request.passed_to(f"{influx.url}/query")

    return answer


def version_3(influx):
    """Sends one series a chunk, and no chunk at all where there are no rows."""

    def answer(request):
        if request.headers["Authorization"] not in LOGINS:
            return 401, b'{"error": "the request was not authenticated"}'
        if request.headers["Accept"] != "application/json" or "rp" in request.form:
            return 400, b"invalid request"
        chunked = request.form.pop("chunked") == ["true"]
        status, body = request.passed_to(f"{influx.url}/query")
        if not chunked:
            return status, body
        found = json.loads(body)["results"][0].get("series", [])
        results = [
            {"series": [it]} | ({} if it is found[-1] else {"partial": True}) for it in found
        ]
        return 200, "".join(json.dumps({"results": [it]}) + "\n" for it in results).encode()

    return answer


@pytest.fixture
def read(site, influx):
    writers.fill(influx, writers.telegraf_cgroup_v2, START, 60)
    site.list(*scene.listing(START))

    def dry_run(answer, token="s3cret", **settings):
        (site.folder / "token").write_text(token)
        with front(answer) as url:
            source = influx.source(url=url, token_file="token", **settings)
            site.configure(metrics=source, rules=scene.rules(METRICS))
            return site.run("dry-run", "--json", "--at", AT)

    return dry_run


@pytest.mark.parametrize("version", [version_2, version_3])
@pytest.mark.parametrize("login", [{}, {"username": "anyone"}])
def test_the_story_reads_the_same_with_a_token(read, influx, version, login):
    result = read(version(influx), **login)
    assert result.status == 0, result.err
    assert scene.found(result.json) == scene.expected(METRICS, "job", "card")


@pytest.mark.parametrize("version", [version_2, version_3])
def test_a_revoked_token(read, influx, version):
    result = read(version(influx), token="revoked")
    assert result.status == 1
    assert "HTTP 401" in result.err
    assert "revoked" not in result.err
    assert {each["verdict"] for each in result.json["verdicts"]} == {"unknown"}


@pytest.mark.parametrize(
    ("ending", "told"),
    [(b"", "cut short"), (b'{"results":[{"error":"exceeding the file limit"}]}\n', "file limit")],
)
def test_version_3_gives_up_in_the_middle_of_a_reply(read, influx, ending, told):
    def answer(request):
        status, body = version_3(influx)(request)
        chunks = body.splitlines(keepends=True)
        return status, b"".join(chunks[:-1]) + ending if len(chunks) > 1 else body

    result = read(answer)
    assert result.status == 1
    assert told in result.err
    assert {each["verdict"] for each in result.json["verdicts"]} == {"unknown"}


def test_no_reply_at_all_is_not_taken_for_no_rows(read):
    result = read(lambda request: (200, b""))
    assert result.status == 1
    assert "cut short" in result.err


OLDER = "External error: Query would exceed file limit of 432 parquet files."
NEWER = "Query would scan 432 Parquet files, exceeding the file limit."


def in_a_result(error):
    return 200, json.dumps({"results": [{"statement_id": 0, "error": error}]}).encode()


@pytest.mark.parametrize(
    "refusal",
    [
        in_a_result(OLDER),
        (500, f"{'caused by ' * 30}{NEWER}".encode()),
        (400, json.dumps({"error": NEWER}).encode()),
        in_a_result("max-select-point limit exceeed: (1001/1000)"),  # as version 1 spells it
    ],
    ids=["200", "500", "400", "version-1"],
)
def test_a_range_that_is_refused_is_split(read, influx, refusal):
    def answer(request):
        start, end = map(int, re.findall(r"([0-9]+)ms", request.form["q"][0]))
        return refusal if end - start > 300_000 else version_3(influx)(request)

    result = read(answer)
    assert result.status == 0, result.err
    assert scene.found(result.json) == scene.expected(METRICS, "job", "card")


@pytest.mark.parametrize(("error", "requests"), [(OLDER, 2), ("database not found", 1)])
def test_a_server_that_answers_nothing_fails_quickly(read, error, requests):
    asked = []
    result = read(lambda request: asked.append(request) or in_a_result(error))
    assert result.status == 1
    assert error in result.err
    assert len(asked) == requests
