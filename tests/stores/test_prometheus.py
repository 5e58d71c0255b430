"""Reaching Prometheus and its relatives, and what their faults must not lead to."""

import json
import time
from base64 import b64encode
from datetime import UTC, datetime

import pytest
import requests
from freezegun import freeze_time

from tests.support import scene
from tests.support.front import front
from tests.support.metrics import exporters
from tests.support.metrics.prometheus import PrometheusServer, VictoriaServer
from tests.support.scene import LENGTH
from tests.support.servers import free_port

START = scene.recent_start()
AT = START + LENGTH + 60
RIGHT = scene.expected([], None, "card")["gpus"]
OTHER = {"field": "info", "match": {"uuid": "uuid"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with PrometheusServer(tmp_path_factory.mktemp("prometheus")) as running:
        yield running


@pytest.fixture(scope="module")
def cluster(server):
    return filled(server)


@pytest.fixture(autouse=True)
def jobs(site):
    site.list(*scene.listing(START))
    site.rule(scene.RULES["gpus"].format(window="10m"))


def filled(server):
    cluster = server.cluster()
    exporters.fill(cluster, exporters.dcgm, START, 30)
    return cluster


def verdicts(site, source):
    site.configure(metrics=source)
    return scene.found(site.dry_run(AT))["idle"]


def failure(site, source):
    """What the admin is told. No job is judged."""
    site.configure(metrics=source)
    result = site.run("dry-run", "--json", "--at", AT)
    assert result.status == 1
    assert {each["verdict"] for each in result.json["verdicts"]} == {"unknown"}
    assert result.json["mails"] == []
    return result.err


def passing(server, change=lambda reply: reply):
    def answer(request):
        status, body = request.passed_to(f"{server.url}/api/v1/query")
        return status, json.dumps(change(json.loads(body))).encode()

    return answer


def test_the_lookback_invents_no_samples(site, server, cluster):
    query = f'DCGM_FI_DEV_GPU_UTIL{{cluster="{cluster.name}",Hostname="n4"}}'
    form = {"query": query, "time": START + LENGTH}
    reply = requests.post(f"{server.url}/api/v1/query", form, timeout=60).json()
    assert reply["data"]["result"][0]["value"][1] == "0"  # four minutes after the node died

    site.configure(metrics=cluster.source("dcgm"))
    assert site.verdicts(AT)[str(scene.FELL_SILENT)] == "unknown"


@pytest.mark.parametrize("kind", [PrometheusServer, VictoriaServer])
def test_a_base_path(site, tmp_path_factory, kind):
    with kind(tmp_path_factory.mktemp("server"), prefix="/hpc/metrics") as server:
        source = filled(server).source("dcgm")
        assert verdicts(site, source | {"url": f"{server.url}/"}) == RIGHT
        assert "HTTP 4" in failure(site, source | {"url": f"http://{server.address}"})


def test_parameters_reach_the_server(site, tmp_path_factory):
    with VictoriaServer(tmp_path_factory.mktemp("victoria")) as server:
        ours, theirs = filled(server), server.cluster()
        theirs.steady("DCGM_FI_DEV_GPU_UTIL", {"Hostname": "n2", "gpu": 0}, 99, START, AT)
        source = {"url": server.url, "preset": "dcgm"}
        assert verdicts(site, source) != RIGHT
        assert verdicts(site, source | {"params": {"extra_label": f"cluster={ours.name}"}}) == RIGHT


def test_a_tenants_header_as_mimir_wants_it(site, server, cluster):
    def mimir(request):
        if request.path != "/prometheus/api/v1/query":
            return 404, b"404 page not found\n"
        if request.headers["X-Scope-OrgID"] != "hpc":
            return 401, b"no org id\n"
        return passing(server)(request)

    with front(mimir) as url:
        source = cluster.source("dcgm", url=f"{url}/prometheus")
        assert verdicts(site, source | {"headers": {"X-Scope-OrgID": "hpc"}}) == RIGHT
        assert "HTTP 401: no org id" in failure(site, source)


@pytest.mark.parametrize(
    ("login", "header"),
    [
        ({"token_file": "secret"}, "Bearer s3cret"),
        ({"username": "a", "password_file": "secret"}, f"Basic {b64encode(b'a:s3cret').decode()}"),
    ],
)
def test_a_login_comes_from_a_file_and_is_never_printed(site, server, cluster, login, header):
    def guard(request):
        allowed = request.headers["Authorization"] == header
        return passing(server)(request) if allowed else (401, b"Unauthorized\n")

    with front(guard) as url:
        source = cluster.source("dcgm", url=url, **login)
        (site.folder / "secret").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
        assert verdicts(site, source) == RIGHT
        (site.folder / "secret").write_text("expired")
        told = failure(site, source)
    assert "HTTP 401" in told
    assert "expired" not in told


def test_a_server_that_is_down(site, cluster):
    source = cluster.source("dcgm", url=f"http://127.0.0.1:{free_port()}")
    assert "Connection refused" in failure(site, source)


def test_a_pattern_that_the_server_cannot_read(site, cluster):
    told = failure(site, cluster.source("dcgm", where={"gpu": "/(?=0)/"}))
    assert "HTTP 400" in told
    assert "regexp" in told


def test_quotes_and_backslashes_in_a_filter_stay_text(site, server):
    odd = server.cluster()
    odd.name = 'a"} or {b\\ é'
    exporters.fill(odd, exporters.dcgm, START, 30)
    assert verdicts(site, odd.source("dcgm")) == RIGHT


def test_a_reply_with_a_warning_is_not_believed(site, tmp_path_factory):
    dead = f"remote_read: [{{url: 'http://127.0.0.1:{free_port()}/read', read_recent: true}}]"
    with PrometheusServer(tmp_path_factory.mktemp("prometheus"), settings=dead) as server:
        assert "may be incomplete: remote_read" in failure(site, filled(server).source("dcgm"))


@pytest.mark.parametrize(
    ("kind", "flag", "told"),
    [
        (PrometheusServer, "--query.max-samples=10", "too many samples"),
        (VictoriaServer, "-search.maxSamplesPerQuery=10", "maxSamplesPerQuery"),
    ],
)
def test_a_limit_that_no_query_can_keep(site, tmp_path_factory, kind, flag, told):
    with kind(tmp_path_factory.mktemp("server"), flags=[flag]) as server:
        assert told in failure(site, filled(server).source("dcgm"))


def test_a_tight_limit_is_kept_with_shorter_queries(site, tmp_path_factory):
    flags = ["--query.max-samples=150"]  # four scrapes
    with PrometheusServer(tmp_path_factory.mktemp("prometheus"), flags=flags) as server:
        assert verdicts(site, filled(server).source("dcgm")) == RIGHT


@pytest.mark.parametrize(
    ("mark", "told"),
    [
        ({"warnings": ["receive series from Addr: store-1"]}, "store-1"),  # Thanos
        ({"isPartial": True}, "a storage node did not answer"),  # VictoriaMetrics's cluster
        ({"status": "error", "error": "query timed out"}, "query timed out"),
        ({"data": None}, "HTTP 200"),
    ],
)
def test_a_reply_marked_as_partial_is_not_believed(site, server, cluster, mark, told):
    with front(passing(server, lambda reply: reply | mark)) as url:
        assert told in failure(site, cluster.source("dcgm", url=url))


def test_a_hint_is_no_warning(site, server, cluster):
    with front(passing(server, lambda reply: reply | {"infos": ["might not be a counter"]})) as url:
        assert verdicts(site, cluster.source("dcgm", url=url)) == RIGHT


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ((503, b"Service Unavailable"), "HTTP 503: Service Unavailable"),
        ((200, b"<html>Sign in</html>"), "not Prometheus's"),
        ((200, b""), "not Prometheus's"),
        ((302, b"", ("Location", "/login?ticket=1")), "it redirects to /login."),
    ],
)
def test_a_proxy_that_answers_for_it(site, cluster, answer, told):
    with front(lambda request: answer) as url:
        assert told in failure(site, cluster.source("dcgm", url=url))


def test_a_cut_in_the_last_piece_of_a_backfill_spoils_the_pieces_before(site, server, cluster):
    def cut_late(request):
        status, body = passing(server)(request)
        return status, body[:-20] if float(request.form["time"][0]) >= START + LENGTH else body

    with front(cut_late) as url:
        assert "cut short" in failure(site, cluster.source("dcgm", url=url))


def seconds_asked(request):
    return int(request.form["query"][0].rpartition("[")[2].removesuffix("s]"))


TIMED_OUT = b'{"status":"error","errorType":"timeout","error":"query timed out"}'


@pytest.mark.parametrize("refusal", [(503, TIMED_OUT), (504, b"<h1>Gateway Time-out</h1>")])
def test_a_range_that_times_out_is_split(site, server, cluster, refusal):
    def slow(request):
        return refusal if seconds_asked(request) > 100 else passing(server)(request)

    with front(slow) as url:
        assert verdicts(site, cluster.source("dcgm", url=url)) == RIGHT


def test_a_server_on_which_everything_times_out_is_asked_twice(site, tmp_path_factory):
    asked = []
    with PrometheusServer(tmp_path_factory.mktemp("prometheus")) as server:

        def impatient(request):
            asked.append(request)
            request.form["timeout"] = ["0.000000001"]
            return passing(server)(request)

        with front(impatient) as url:
            told = failure(site, server.cluster().source("dcgm", url=url))
    assert "HTTP 503: query timed out" in told
    assert len(asked) == 2


def test_the_server_is_told_to_give_up_before_we_do(site, cluster):
    limits = set()
    with front(lambda request: limits.update(request.form["timeout"]) or (500, b"")) as url:
        failure(site, cluster.source("dcgm", url=url, timeout="10s"))
    assert limits == {"9.000"}


def test_what_thanos_left_out_without_a_warning_is_asked_for_again(site, server, cluster):
    outage = True

    def thanos(reply):
        return reply | {"data": {"result": []}} if outage else reply

    with front(passing(server, thanos)) as url:
        site.configure(metrics=cluster.source("dcgm", url=url))
        with freeze_time(datetime.fromtimestamp(AT - 60, UTC)):
            assert site.run("run", "--once").status == 0
        outage = False
        with freeze_time(datetime.fromtimestamp(AT, UTC)):
            assert scene.found(site.dry_run())["idle"] == RIGHT


def test_a_server_that_hangs(site, cluster):
    with front(lambda request: (time.sleep(1.5), (503, b""))[1]) as url:
        assert '"timeout"' in failure(site, cluster.source("dcgm", url=url, timeout="1s"))


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"url": "localhost:9090"}, "not a URL"),
        ({"database": "prometheus"}, "it is InfluxDB's"),
        ({"source": "influx"}, 'is for "source: prometheus"'),
        ({"headers": {"Authorization": "Bearer x"}}, "use token_file"),
        ({"headers": {"X-Scope-OrgID": "a\nb"}}, "one line"),
        ({"series": {"gpu.util": {"gpu_from": OTHER}}, "gpu_tag": []}, 'needs a "gpu_tag"'),
        ({"series": {"gpu.util": {"gpu_from": OTHER}}, "preset": "ceems"}, 'no "job_from"'),
        ({"preset": "ceems", "host_tag": {"a": "b"}}, "expected one value"),
        ({"params": {"time": "0"}}, "each request has its own"),
        ({"series": {"gpu.util": {"measurement": "m"}}}, 'named in "field"'),
    ],
)
def test_check_names_a_setting_that_cannot_work(site, settings, told):
    site.configure(metrics={"url": "http://127.0.0.1:1", "preset": "dcgm"} | settings)
    result = site.run("check")
    assert result.status == 2
    assert told in result.err
