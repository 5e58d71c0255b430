"""What a site sees of the alerter itself: `status`, /metrics and /healthz."""

import time

import pytest
import requests
from freezegun import freeze_time
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import free_port

NO_EXTRA = "import sys; sys.modules['flask'] = sys.modules['waitress'] = None"


def test_before_any_cycle_it_says_so_and_writes_nothing(rig):
    result = rig.site.run("status")
    assert result.status == 0
    assert rig.state.parent.exists() is False
    assert f"none is recorded in {rig.state}" in result.out
    assert rig.site.run("status", "--json").json["last_cycle"] is None


def test_it_shows_the_last_cycle_the_sources_the_share_judged_and_the_outbox(rig):
    for user, util in ("ada", 0), ("bob", 90), ("cyd", 90), ("dan", None):
        rig.job(user, util)
    rig.to_relay.down()
    rig.site.run("run", "--once")
    result, source = rig.site.run("status"), f"influx {rig.to_influx.url} {rig.database.name}"
    lines = result.out.splitlines()
    assert result.status == 1
    assert lines[1:5] == [
        "Jobs        4 running, 75% judged: 1 low, 2 ok, 0 young, 0 exempt, 1 unknown, "
        "0 under no rule",
        "Unknown     under rule idle, most often: no gpu.util data",
        "Source      jobs: ok",
        f"Source      {source}: ok",
    ]
    assert lines[5].startswith("Outbox      1 mail, the oldest from 20")
    assert lines[6].startswith("Failure     mail is waiting: the mail relay")

    rig.to_relay.mend()
    rig.site.run("run", "--once")
    result = rig.site.run("status", "--json")
    assert result.status == 0
    assert result.json["judged"] == 0.75
    assert result.json["failures"] == []
    assert result.json["outbox"] == {"mails": 0, "oldest": None}


def test_a_daemon_that_has_stopped_is_a_failure(rig):
    rig.site.run("run", "--once")
    with freeze_time(time.strftime("%F %T", time.gmtime(time.time() + 3600))):
        result = rig.site.run("status")
    assert result.status == 1
    assert "overdue: is the daemon running?" in result.out


@pytest.mark.parametrize("prelude", [None, NO_EXTRA], ids=["with the extra", "without"])
def test_metrics_and_healthz_follow_the_cycles(rig, prelude):
    def get(path):
        return requests.get(f"http://127.0.0.1:{port}{path}", timeout=30)

    def metrics():
        families = text_string_to_metric_families(get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    port, source = free_port(), f"influx {rig.to_influx.url} {rig.database.name}"
    rig.site.configure(web={"listen": f"127.0.0.1:{port}"})
    rig.job("ada")
    with rig.held(lambda: rig.start(prelude=prelude)):
        assert get("/healthz").status_code == 503
        assert metrics()["alerter_cycles_total",] == 0
    rig.cycles(0)
    assert get("/healthz").status_code == 200
    assert (get("/").status_code == 200) == (prelude is None)
    now = metrics()
    assert now["alerter_jobs", "low"] == 1
    assert now["alerter_working", source] == 1
    assert 0 < time.time() - now["alerter_last_cycle_timestamp_seconds",] < 60

    rig.to_influx.down()
    rig.until(lambda: metrics()["alerter_working", source] == 0)
    rig.cycles()
    now = metrics()
    assert now["alerter_jobs", "unknown"] == 1
    assert now["alerter_working", "jobs"] == 1
    assert get("/healthz").status_code == 200
    assert rig.stop() == 0
