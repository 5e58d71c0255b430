"""`init` and `doctor` on a real Slurm, with its own InfluxDB plugin and its slurmrestd."""

import multiprocessing
import os
import pwd
import time
from pathlib import Path

import pytest

from alerter.setup.doctor import examine
from tests.support.doctor import complaints
from tests.support.metrics.influx import Database
from tests.support.servers import need, wait_for
from tests.support.slurm import CHROOT, IDLE, slurm_lab


@pytest.fixture(scope="module")
def slurm_cluster():
    with slurm_lab(accounting=not CHROOT) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def idle(slurm_cluster):
    """One job for all these tests, as the plugin sends its first samples after half a minute."""
    return slurm_cluster.submit("labbob", IDLE, "-c", "8", "-w", "cpu1")


@pytest.fixture
def lab(slurm_cluster, idle, site, relay, monkeypatch):
    for name, value in slurm_cluster.env.items():
        monkeypatch.setenv(name, value)
    site.configure(jobs={"source": "slurm"}, mail=relay.section())
    return slurm_cluster


@pytest.fixture
def telegraf(lab, site, influx):
    """A simulated collector, which can be misnamed and stopped."""

    def write(host, age):
        end = int(time.time()) - age
        influx.steady(f"cpu,host={host},cpu=cpu-total", "usage_idle=99", end - 3600, end + 1)
        site.configure(metrics=influx.source())

    return write


def use(site):
    (job,) = site.run("jobs", "--json").json["jobs"]
    return None not in list(job["use"].values())[:2] and job


def test_mismatched_host_names(telegraf, site):
    telegraf("cpu01.example.edu", 0)
    assert complaints(site)[0] == (
        "hosts host names do not match on 1 node: the scheduler has cpu1, and the collector cpu01 "
        'Fix: Add "hosts: {cpu01: cpu1}" to this source.'
    )


def test_a_stopped_collector(telegraf, site):
    telegraf("cpu1", 3600)
    assert "old: the collector has stopped Fix: Start it" in complaints(site)[0]


def test_a_dead_relay(lab, site, relay):
    assert complaints(site) == []
    relay.stop()
    (found,) = complaints(site)
    assert found.startswith(f"relay the mail relay 127.0.0.1:{relay.port} does not work: Connect")


def test_an_expired_token(lab, site, telegraf, influx):
    need("slurmrestd")
    token, url = site.folder / "token", lab.env["LAB_REST_URL"]
    token.write_text(lab.run("scontrol", "token"))
    telegraf("cpu1", 0)
    site.path.unlink()
    jobs = "--jobs", f"url={url}", "--jobs", f"token_file={token}"
    result = site.run("init", influx.url, "--metrics", f"database={influx.name}", *jobs)
    assert "Jobs: slurmrestd, with 1 job running." in result.out
    assert complaints(site) == []
    token.write_text(lab.run("scontrol", "token", "lifespan=1"))
    (found,) = wait_for(lambda: complaints(site))
    assert f"the token in {token} expired at" in found
    assert "Fix: Put a new token there" in found


def _first_finding(config, user, pipe):
    os.setuid(pwd.getpwnam(user).pw_uid)
    pipe.send(next(examine(config)))


@pytest.mark.skipif(bool(CHROOT), reason="only root can enter the chroot")
def test_private_data_hides_jobs_from_an_ordinary_account(lab, site):
    def seen_by(user):
        ours, theirs = multiprocessing.Pipe()
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=_first_finding, args=(site.config, user, theirs))
        child.start()
        theirs.close()
        child.join()
        return ours.recv()

    assert complaints(site) == []  # which also loads what the other account may not read
    assert seen_by("labalice").text == "slurm shows 1 job of 1 user"
    with Path(lab.env["SLURM_CONF"]).open("a") as conf:
        conf.write("PrivateData=jobs\n")
    lab.run("scontrol", "reconfigure")
    found = seen_by("labalice")
    assert found.level == "FAIL"
    assert found.text[:26] == "Slurm has PrivateData=jobs"
    assert seen_by("labbob").level == "FAIL"  # who sees a job, but only his own
    assert seen_by("root").level == "ok"
    lab.run("sacctmgr", "-i", "add", "account", "staff")
    lab.run("sacctmgr", "-i", "add", "user", "labalice", "account=staff", "adminlevel=Operator")
    wait_for(lambda: seen_by("labalice").text == "slurm shows 1 job of 1 user")
    lab.run("sacctmgr", "-i", "add", "user", "labbob", "account=staff", "adminlevel=Operator")
    assert seen_by("labbob").level == "ok"


def test_init_then_jobs_shows_the_idle_jobs_use_with_no_edit(lab, idle, site):
    site.configure(metrics=lab.source())
    wait_for(lambda: use(site), 120)
    site.path.unlink()

    result = site.run("init", lab.env["LAB_INFLUX_URL"])
    assert result.status == 0
    assert result.err == ""
    (section,) = site.config.metrics
    assert section.database == "slurm"
    assert section.preset == "slurm-profile"
    assert section.interval == 1
    job = wait_for(lambda: use(site))
    cores, memory, _ = job["use"].values()
    assert job["id"] == idle
    assert cores < 0.1
    assert memory > 0
    assert site.verdicts() == {idle: "young"}
    # Hours of idleness cannot be waited for, so the same source gets a shorter rule.
    site.path.write_text(site.path.read_text().replace("over 4h", "over 3s"))
    wait_for(lambda: site.verdicts() == {idle: "low"})
    assert complaints(site) == []


def test_a_wrong_database_and_a_wrong_preset(lab, site):
    site.configure(metrics=lab.source())
    wait_for(lambda: use(site), 120)
    Database(lab.env["LAB_INFLUX_URL"], "other", {})
    for settings, said in [
        ({"database": "slrum"}, 'database not found: slrum Fix: Set "database: slurm"'),
        ({"database": "other"}, 'wrong database Fix: Set "database: slurm"'),
        ({"preset": "telegraf"}, 'wrong preset Fix: Set "preset: slurm-profile"'),
    ]:
        site.configure(metrics=lab.source(**settings))
        (found,) = complaints(site)
        assert said in found
