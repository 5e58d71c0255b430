"""A real Grid Engine, with its own CPU counters as the only metrics."""

import os
import signal
import time

import pytest
from msgspec.structs import replace

from alerter.core.errors import Failure
from alerter.metrics.stores.registry import open_store
from alerter.schedulers.gridengine.commands import GridEngineCommands
from alerter.schedulers.registry import open_source
from tests.support.doctor import complaints
from tests.support.gridengine import gridengine_lab
from tests.support.servers import wait_for

IDLE = "sleep 900"
# Not niced, so that its count of whole seconds rises on a crowded machine too.
BUSY = "perl -e 'while (1) { $i++ for 1..200000; select undef, undef, undef, 0.01 }'"


@pytest.fixture(scope="module")
def cluster():
    with gridengine_lab() as grid:
        yield grid


@pytest.fixture
def grid(cluster, site, relay, monkeypatch):
    monkeypatch.setenv("PATH", cluster.path)
    site.configure(
        every="2s",
        jobs={"source": "gridengine"},
        metrics={"source": "gridengine", "interval": "2s"},
        mail=relay.section(at_most_every="0s"),
    )
    yield cluster
    cluster.clear()


def listed(site):
    return {job.id: job for job in open_source(site.config.jobs).listing(time.time())}


def cycles(site, until):
    """As cron would run them: nothing is remembered but what is on disk."""

    def one():
        time.sleep(2 - time.time() % 2)
        assert site.run("run", "--once").status == 0
        return until()

    wait_for(one, 120)


def typed(mail, program):
    (command,) = (line for line in mail.body().splitlines() if line.startswith(f"  {program} "))
    return command


def test_only_the_idle_jobs_owner_is_mailed_and_the_mails_commands_work(grid, site, relay):
    busy = grid.submit("labalice", BUSY)
    idle = grid.submit("labbob", IDLE, "-pe", "smp", "4", "-N", "nap")
    site.rule("max(cpu.util) < 1% over 16s", coverage="60%", snooze="3h", repeat="1h")
    with site.daemon():
        wait_for(lambda: relay.mails, 120)
        # Other processes see the past that the daemon has kept.
        assert site.verdicts() == {busy: "ok", idle: "low"}
        assert site.run("explain", idle, "--json").json["verdicts"][0]["verdict"] == "low"
        assert "0 of 4" in site.run("jobs").out
    (mail,) = relay.mails
    assert mail.to == ["labbob@example.edu"]
    assert mail["Subject"].startswith(f"[orion] Job {idle} (nap): CPUs idle")

    grid.run("sh", "-c", typed(mail, "qalter"), user="labbob")
    assert site.verdicts()[idle] == "exempt"
    grid.run("sh", "-c", typed(mail, "qdel"), user="labbob")
    wait_for(lambda: list(grid.states()) == [busy])


def test_under_cron_an_idle_task_is_cancelled_and_its_siblings_live(grid, site, relay):
    array = grid.submit("labbob", IDLE, "-t", "1-3")
    other = grid.submit("labbob", IDLE, "-N", "spared")
    grid.run("qmod", "-sj", f"{array}.2")
    site.configure(allow_cancel=True)
    steps = [{"mail": "owner"}, {"after": "2s", "cancel": True}]
    site.rule("max(cpu.util) < 1% over 6s", coverage="30%", steps=steps, match={"name": "work"})
    cycles(site, lambda: not {f"{array}.1", f"{array}.3"} & set(grid.states()))
    assert grid.states() == {f"{array}.2": "s", other: "r"}
    cycles(site, lambda: "cancelled" in relay.mails[-1]["Subject"])
    assert "may be cancelled" in relay.mails[0].words

    grid.run("qmod", "-usj", f"{array}.2")
    assert site.verdicts() == {f"{array}.2": "young"}


def test_the_listing_and_the_commands_of_awkward_jobs(grid, site, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    odd = ["-N", 'a<b&c>"d', "-v", b"X=<!DOCTYPE x>,Y=\x01\xfc", "-ac", "k=<v>"]
    wide = grid.submit("labbob", IDLE, *odd, "-l", "gpu=1,h_rt=1:00:00", "-pe", "smp", "2")
    split = grid.submit("labalice", IDLE, "-pe", "mpi", "3", "-masterq", "tiny.q", "-l", "gpu=0K")
    array = grid.submit("labbob", IDLE, "-t", "1-2", "-l", "gpu=0x1")
    grid.run("qsub", "-h", "-b", "y", "true", user="labbob")

    jobs = listed(site)
    assert {name: (job.user, job.cpus, job.gpus) for name, job in jobs.items()} == {
        wide: ("labbob", 2, 2),
        split: ("labalice", 3, 0),
        f"{array}.1": ("labbob", 1, 1),
        f"{array}.2": ("labbob", 1, 1),
    }
    job = jobs[wide]
    assert job.name == 'a<b&c>"d'
    assert job.comment == "k=<v>"
    assert job.time_limit == 3600
    assert job.nodes[0].name == "node01"
    assert job.nodes[0].host_cpus > 0
    assert 0 <= time.time() - job.start < 600
    assert jobs[split].unlimited

    with pytest.raises(Failure, match="qdel failed"):
        open_source(site.config.jobs).cancel(replace(job, user="labalice"))
    grid.run(
        "sh",
        "-c",
        GridEngineCommands().stop([jobs[f"{array}.1"], jobs[f"{array}.2"]]),
        user="labbob",
    )
    wait_for(lambda: set(listed(site)) == {wide, split})


def test_the_standing_count_of_a_lost_host_is_no_measurement(grid, site):
    job, store = grid.submit("labbob", IDLE), open_store(site.config.metrics[0])
    wait_for(lambda: ("node01", job) in store.poll())
    grid.configure(max_unheard="00:00:05")
    os.kill(grid.execd, signal.SIGSTOP)
    try:
        wait_for(lambda: not store.poll(), 120)
        assert list(listed(site)) == [job]
    finally:
        os.kill(grid.execd, signal.SIGCONT)
        grid.configure()


def test_a_master_that_is_down_is_a_failure_and_not_an_empty_cluster(grid, site, tmp_path):
    (tmp_path / "qstat").write_text(
        (grid.folder / "bin" / "qstat").read_text().replace("=6444", "=6440")
    )
    (tmp_path / "qstat").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tmp_path}:{grid.path}")
        result = site.run("dry-run")
    assert result.status == 1
    assert "qmaster" in result.err


def test_init_and_doctor_need_no_store(grid, site, monkeypatch):
    site.path.unlink()
    monkeypatch.setenv("SGE_ROOT", str(grid.folder))
    result = site.run("init", "--metrics", "interval=2s")
    assert result.status == 0
    assert result.err == ""
    assert site.config.jobs.source == "gridengine"
    assert site.config.metrics[0].preset == "gridengine"
    assert list(site.config.rules) == ["idle-cpus"]
    assert complaints(site) == []

    grid.submit("labbob", IDLE)
    wait_for(lambda: time.sleep(1) or 'Start "alerter run"' in site.run("doctor").out)
    site.path.write_text("every: 2s\n" + site.path.read_text())
    with site.daemon():
        wait_for(lambda: time.sleep(1) or "(100%) have cpu.cores" in site.run("doctor").out)
