"""InfluxDB fails or misleads: nobody is accused or cancelled, and the daemon carries on."""

import time

import pytest

from tests.support.metrics.influx import InfluxServer
from tests.support.proxy import HangUp
from tests.support.rig import Rig
from tests.support.servers import need

ROWS = b'{"results":[{"series":[{"tags":{"host":"n2","index":"0"},"values":[]}],"partial":true}]}\n'


def head_of(piece):
    return piece[: piece.index(b"\r\n\r\n") + 4] if piece.startswith(b"HTTP/") else b""


def dripping(piece):
    """Each byte comes well within the time limit."""
    head = head_of(piece)
    yield head
    for byte in piece[len(head) :]:
        time.sleep(0.05)
        yield bytes([byte])


def cut_short(piece):
    yield piece[: len(head_of(piece)) + 20]
    raise HangUp


FAULTS = {
    "down": (lambda proxy: proxy.down(), "Connection refused"),
    "hanging": (lambda proxy: proxy.hang(), 'no answer within "timeout"'),
    "slow": (lambda proxy: setattr(proxy, "downward", dripping), "too slow"),
    "cut short": (lambda proxy: setattr(proxy, "downward", cut_short), "cut short"),
    "ending early": (lambda proxy: proxy.answer("200 OK", ROWS), "cut short"),
    "error in a 200": (
        lambda proxy: proxy.answer("200 OK", ROWS + b'{"results":[{"error":"out of memory"}]}\n'),
        "out of memory",
    ),
    "login page": (lambda proxy: proxy.answer("200 OK", b"<html>\n"), "not InfluxDB's"),
    "wrong database": (lambda proxy: proxy.rewrite(b"db=db", b"db=xx"), "database not found: xx"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_while_influxdb_is(rig, name):
    fault, words = FAULTS[name]
    if name in ("hanging", "slow"):
        rig.change("metrics", timeout="1s")
    line = rig.survives(lambda: fault(rig.to_influx), rig.to_influx.mend)
    assert line.startswith(f"error: influx {rig.to_influx.url} {rig.database.name}: ")
    assert words in line


def test_a_row_limit_cuts_nothing_unless_a_gateway_drops_chunking(site, tmp_path, monkeypatch):
    need("influxd")
    server = InfluxServer(tmp_path, "max-row-limit = 1")
    with server, Rig(site, server, monkeypatch) as rig:
        proxy = rig.to_influx
        line = rig.survives(lambda: proxy.rewrite(b"chunked=true", b"chunked=nope"), proxy.mend)
    assert "cut short" in line


def test_late_repeated_and_future_points_accuse_nobody(rig):
    now = int(time.time())
    late = rig.job("late", gres="gpu:a100:2(IDX:0-1)")  # only its idle GPU is on time
    rig.job("twice", None)  # a few samples, each of them many times
    rig.database.write(
        f"nvidia_smi,host=n2,index=0,copy={copy} utilization_gpu=0 {at}"
        for at in range(now - 60, now + 240, 4)
        for copy in range(8)
    )
    rig.measure(rig.job("future", None), 0, now + 600, now + 900)
    rig.job("ada")
    rig.start()
    rig.mails("ada")
    rig.measure(late, 100, now - 60, now + 240, gpu=1)
    rig.cycles(6)
    assert rig.mailed == ["ada"]
    assert rig.complaints == []
    assert rig.site.run("status", "--json").json["jobs"]["unknown"] == 3


def test_a_counter_that_resets_is_not_idle(rig):
    now = int(time.time())
    for user, used in ("bob", lambda at: at % 7 * 8_000_000), ("ada", lambda at: 5):
        job = rig.job(user, None)
        series = f"cgroup,host=n{job},path=/sys/fs/cgroup/slurm/job_{job}"
        field = "cpu.stat.usage_usec={}i".format
        rig.database.steady(series, lambda t, f=field, u=used: f(u(t)), now - 60, now + 240, 1)
    rig.site.rule("min(cpu.util) < 50% over 20s")
    rig.start()
    rig.mails("ada")
    rig.cycles(2)
    assert rig.mailed == ["ada"]
    assert rig.site.run("status", "--json").json["jobs"]["ok"] == 1


@pytest.mark.parametrize("command", ["run --once", "dry-run", "jobs", "explain 1"])
def test_a_command_says_that_influxdb_is_down(rig, command):
    rig.job("ada")
    rig.to_influx.down()
    result = rig.site.run(*command.split())
    assert result.status == 1
    assert f"influx {rig.to_influx.url} {rig.database.name}: Connection refused" in result.err
    assert rig.mailed == []
