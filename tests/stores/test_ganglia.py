"""Ganglia, which has no past: what `run` keeps of it is all there is."""

import json
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from alerter.config.metrics import preset
from alerter.core.errors import Failure
from alerter.metrics.stores.registry import open_store
from tests.support import scene
from tests.support.listings import record
from tests.support.metrics.ganglia import gmond, running
from tests.support.servers import SHARED, need, needs_shared, wait_for

START = scene.recent_start()


def at(seconds):
    return freeze_time(datetime.fromtimestamp(START + seconds, UTC))


def cron(site, minutes):
    for minute in minutes:
        with at(60 * minute + 2):
            assert site.run("run", "--once").status == 0


@pytest.fixture
def ganglia(tmp_path):
    with gmond(tmp_path) as server:
        yield server


@pytest.fixture
def idle(site, ganglia):
    ganglia.tell("n1.example.edu", cpu_idle=100)
    site.list(record(1, START))
    site.configure(metrics=ganglia.source())
    site.rule("mean(cpu.util) < 10% over 5m")
    return site


def mails(site):
    return len(list(site.folder.glob("mail/*.eml")))


def test_the_conformance_story(site, ganglia):
    def tell(node, **options):
        # The page cache takes half of what is left, and is no use of the job's.
        spare = (scene.NODE_MEM - node.mem) // 4096
        values = {"cpu_idle": 100 - 100 * node.cores / scene.NODE_CPUS, "mem_cached": 2 * spare}
        values |= {"mem_total": scene.NODE_MEM // 1024, "mem_free": spare, "mem_buffers": spare}
        for _, card in node.cards:
            figures = {"util": card.util, "fb_memory": card.mem >> 20, "power_usage": card.watts}
            figures |= {"mem_total": scene.CARD_MEM >> 20, "mem_util": 3}
            values |= {f"gpu{card.index}_{name}": value for name, value in figures.items()}
        ganglia.tell(node.name, **values, **options)

    metrics = list(preset("ganglia")["series"])
    site.list(*scene.listing(START))
    site.configure(metrics=ganglia.source(), rules=scene.rules(metrics))
    for node in scene.NODES:
        tell(node)
    for minute in range(scene.LENGTH // 60 + 1):
        for node in scene.NODES:
            if minute * 60 == node.heard < scene.LENGTH:
                tell(node, tmax=1)  # gmond goes on showing these values as they grow old
                time.sleep(3)
        cron(site, [minute])
    assert "n6" in ganglia.xml()
    with at(scene.LENGTH + 5):
        assert scene.found(site.dry_run()) == scene.expected(metrics, "node", "card")


@pytest.mark.parametrize(("jobs", "shown"), [({}, "8 of 8"), ({"cpus_per_node": 8}, "4 of 8")])
def test_the_share_is_of_ganglias_own_count_of_cpus(idle, ganglia, jobs, shown):
    ganglia.tell("n1.example.edu", cpu_idle=50, cpu_num=16)
    idle.configure(jobs=idle.settings["jobs"] | jobs)
    assert shown in idle.run("jobs").out


def test_a_first_look_shows_use_but_judges_nothing_and_writes_nothing(idle):
    before = set(idle.folder.iterdir())
    assert "0 of 8" in idle.run("jobs").out
    assert idle.verdicts() == {"1": "unknown"}
    assert set(idle.folder.iterdir()) == before


def test_every_command_reads_the_past_that_cron_has_kept(idle, ganglia):
    cron(idle, range(1, 8))
    assert mails(idle) == 1
    ganglia.tell("n1.example.edu", cpu_idle=0)
    cron(idle, range(8, 14))
    with at(13 * 60 + 30):
        assert idle.verdicts() == {"1": "ok"}
        assert "measured 100%" in idle.run("explain", 1, "--json").json["verdicts"][0]["reason"]
    # The past needs no server.
    ganglia.process.kill()
    assert idle.verdicts(START + 7 * 60) == {"1": "low"}
    assert (
        idle.run("explain", 1, "--at", START + 420, "--json").json["verdicts"][0]["verdict"]
        == "low"
    )
    replayed = idle.run("dry-run", "--since", START, "--until", START + 780, "--json")
    assert [mail["jobs"] for mail in replayed.json["mails"]] == [["1"]]


def test_a_gap_is_not_made_up_from_the_latest_value(idle):
    cron(idle, [1, 2, 6, 7, 8])
    assert mails(idle) == 0
    cron(idle, [9])
    assert mails(idle) == 1


def test_a_crash_and_a_damaged_file_cost_one_sample(idle):
    cron(idle, range(1, 5))
    (idle.folder / "alerter.db.cache").unlink()
    min(idle.folder.glob("alerter.db.samples/*/*")).write_bytes(b"")
    cron(idle, [5])
    assert mails(idle) == 1


def test_samples_are_kept_for_a_day_or_for_a_rule_on_the_whole_job(idle):
    def kept():
        return len(list(idle.folder.glob("alerter.db.samples/*/*")))

    idle.rule(["elapsed > 1h", "mean(cpu.util) < 10% over job"])
    cron(idle, [1, 1000, 2000])
    assert kept() == 3
    idle.rule("mean(cpu.util) < 10% over 5m")
    cron(idle, [2001])
    assert kept() == 3
    cron(idle, [1500])  # the clock is put back
    assert kept() == 2


def test_a_gmond_that_is_down_is_a_failure(idle, ganglia):
    cron(idle, range(1, 4))
    ganglia.process.kill()
    ganglia.process.wait()
    with at(6 * 60):
        result = idle.run("run", "--once")
    assert result.status == 1
    assert mails(idle) == 0
    assert f"ganglia tcp://127.0.0.1:{ganglia.port}: Connection refused" in result.err


def test_gmetad_keeps_a_dead_sources_values_and_they_do_not_count(site):
    """It cannot be told where to listen, so all this runs in a network of its own."""
    need("gmetad", "unshare", root=True)
    script = "ip link set lo up && touch $0 && exec sleep 600"
    with running("unshare", "-n", "sh", "-c", script, site.folder / "up") as network:
        wait_for((site.folder / "up").exists)
        inside = ["nsenter", "-t", str(network.pid), "-n"]

        def cores():
            command = [*inside, sys.executable, "-m", "alerter", "-c", site.path, "jobs", "--json"]
            (job,) = json.loads(subprocess.check_output(command))["jobs"]
            return next(iter(job["use"].values()))

        with gmond(site.folder, inside) as source:
            (file := site.folder / "gmetad.conf").write_text(
                f'data_source "orion" 1 127.0.0.1:{source.port}\nsetuid off\n'
                f'rrd_rootdir "{site.folder}"\n'
            )
            site.list(record(1, START))
            site.configure(metrics=source.source(url="tcp://127.0.0.1:8651"))
            with running(*inside, "gmetad", "-d", "1", "-c", file):
                source.tell("n1", cpu_idle=75)
                wait_for(lambda: "cpu_idle" in source.xml(8651))
                assert cores() == 2
                source.tell("n1", cpu_idle=50, tmax=4)
                wait_for(lambda: 'VAL="50"' in source.xml(8651))
                source.process.kill()
                time.sleep(8)
                assert cores() is None
                assert 'VAL="50"' in source.xml(8651)


@contextmanager
def serving(site, reply):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(reply)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"tcp://127.0.0.1:{server.server_address[1]}"
        site.configure(metrics={"source": "ganglia", "url": url})
        yield open_store(site.config.metrics[0])


@needs_shared
@pytest.mark.parametrize("name", ["gmond.xml", "gmetad.xml"])
def test_a_recorded_dead_host_is_left_out(site, name):
    with serving(site, (SHARED / "ganglia" / name).read_bytes()) as store:
        readings = store.poll()
    assert list(readings) == [("demo", "node01", "")]
    assert readings["demo", "node01", ""]["cpu_idle"] == 3.7


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (b"", "trusted_hosts"),
        (b'<GANGLIA_XML><CLUSTER NAME="a"><HOST NAME="n1" TN="1" TMAX="20">', "cut short"),
        (b"<html></html>", "not Ganglia's XML"),
    ],
)
def test_a_wrong_reply_is_a_failure(site, reply, said):
    with serving(site, reply) as store, pytest.raises(Failure, match=said):
        store.poll()


@pytest.mark.parametrize(
    ("settings", "status", "said"),
    [
        ({"url": "http://localhost/ganglia"}, 2, "like tcp://localhost:8651"),
        ({"url": "tcp://localhost"}, 2, "like tcp://localhost:8651"),
        ({"source": "gridengine"}, 2, 'leave "url" out'),
        ({"interval": "20s"}, 0, "sampled once a cycle"),
    ],
)
def test_check_names_a_setting_that_cannot_work(site, settings, status, said):
    site.configure(metrics={"source": "ganglia", "url": "tcp://localhost:8649"} | settings)
    result = site.run("check")
    assert result.status == status
    assert said in result.out + result.err
