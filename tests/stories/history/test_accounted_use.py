"""What sacct's records prove of a job's use, both in an import and in the daemon's polling."""

import re
from datetime import UTC, datetime

import pytest
from pytest import approx

from alerter.core.errors import Failure
from alerter.schedulers.slurm.accounting import poll
from alerter.schedulers.threads import ThreadsPerCore
from alerter.state.state import State
from tests.support.accounting import epoch, jobstats, load, sacct, sacct_line, total
from tests.support.accounting import sacct_record as record
from tests.support.servers import ROOT

ZERO = "00:00:00"
FOUR_NODES = {"AllocTRES": "cpu=16,mem=8G,node=4", "NodeList": "n[1-4]"}


def manuals_header():
    page = (ROOT / "docs" / "guide" / "accounting.md").read_text().replace("\\\n", "")
    return re.search(r" -o (\S+) > old.txt", page)[1].replace(",", "|")


def imported(site, records, header=None):
    header = header or manuals_header()
    return load(site, header + "\n", *(sacct_line(header, each) for each in records))


def poll_at(site, hours):
    with State(site.config.state, "orion", write=True) as state:
        poll(site.config, state, ThreadsPerCore(site.config.jobs, state), epoch(hours))


def answer_with(monkeypatch, answer):
    monkeypatch.setattr("alerter.schedulers.slurm.accounting.output", answer)


def simulated_sacct(records):
    """Like sacct, it leaves out the jobs and steps that ended outside the period."""

    def answer(command, timeout, env):
        options = dict(word.split("=", 1) for word in command if "=" in word)
        since, until = (command[command.index(flag) + 1] for flag in ("-S", "-E"))
        separator, listed = options.get("--delimiter", "|"), False
        for each in records:
            if "." not in (name := str(each["JobID"])):
                listed = since <= each["End"] <= until
            elif "--allocations" in command or each["End"] < since:
                continue
            if listed:
                fields = {"JobIDRaw": name} | each
                names = options["--format"].split(",")
                yield ("".join(f"{fields.get(it, '')}{separator}" for it in names) + "\n").encode()

    return answer


@pytest.fixture(params=["import", "polling"])
def accounted(request, site, monkeypatch):
    def accounted(*records):
        if request.param == "import":
            assert imported(site, records).status == 0
        else:
            answer_with(monkeypatch, simulated_sacct(records))
            poll_at(site, 100)
        return total(site)

    return accounted


def test_slurms_samples_stand_in_for_a_steps_lost_cpu_time(accounted):
    found = accounted(
        record(1, 0, 10, AllocTRES="cpu=32", TotalCPU="00:00.020"),
        record("1.batch", 0, 10, TotalCPU="00:00.020"),
        record("1.0", 0, 10, TotalCPU=ZERO, TRESUsageInTot="cpu=13-06:00:00,mem=1G"),
    )
    assert found["used_cpu_hours"] == approx(318)


def test_a_sampled_step_and_one_that_was_too_short_for_samples_add_up(accounted):
    found = accounted(
        record(1),
        record("1.0", TRESUsageInTot=f"cpu={ZERO}"),
        record("1.1", TotalCPU=ZERO, TRESUsageInTot="cpu=02:00:00"),
    )
    assert found["used_cpu_hours"] == 3


@pytest.mark.parametrize(
    ("step", "idle"),
    [
        (record("1.0", TotalCPU=ZERO), None),
        (record("1.batch", TotalCPU=ZERO), None),
        (record("1.0", 0, 0.01, TotalCPU=ZERO), 4),
        (record("1.0", TotalCPU=ZERO, TRESUsageInTot=f"cpu={ZERO}"), 4),
        (record("1.0", TotalCPU="00:00.001"), 4),
        (record("1.extern", TotalCPU=ZERO), 4),
    ],
    ids=["step", "batch", "brief step", "sampled zero", "sleep", "extern"],
)
def test_a_step_with_neither_cpu_time_nor_samples_is_unmeasured(accounted, step, idle):
    assert accounted(record(1, TotalCPU="00:00.001"), step)["idle_cpu_hours"] == idle


def test_an_import_names_the_column_that_would_have_measured_a_job(site):
    result = load(site, sacct(1, TotalCPU="00:01.000"), sacct("1.0", TotalCPU=ZERO), header=True)
    assert "add the column TRESUsageInTot" in result.err


def run_of(job, start, step, state="REQUEUED"):
    times = start, start + 3
    return [
        record(job, *times, State=state),
        record(f"{job}.batch", *times),
        record(f"{job}.{step}", *times, NTasks=1, MaxRSS="1G"),
    ]


def test_requeued_runs_go_on_with_their_steps_numbers(accounted):
    runs = [line for run in range(4) for line in run_of(1, 4 * run, run)]
    found = accounted(*runs[:6], *run_of(2, 5, 0, "COMPLETED"), *runs[6:])
    assert found["cpu_hours"] == 60
    assert found["unmeasured_cpu_hours"] == 0
    assert found["unmeasured_mem_gb_hours"] == 0


def test_a_requeued_run_is_measured_when_an_earlier_poll_took_the_one_before(site, monkeypatch):
    answer_with(monkeypatch, simulated_sacct([*run_of(1, 0, 0), *run_of(1, 30, 1)]))
    for hours in 10, 20, 40:
        poll_at(site, hours)
    assert total(site)["cpu_hours"] == 24
    assert total(site)["unmeasured_cpu_hours"] == 0


@pytest.mark.parametrize(
    ("first", "unmeasured"),
    [(run_of(1, 0, 0), 12), (run_of(1, 4, 2), 12), (run_of(1, 0, 1, "RESIZING"), 24)],
    ids=["a gap", "the same run twice", "a resize"],
)
def test_steps_that_no_earlier_run_explains_are_still_missing(site, first, unmeasured):
    imported(site, [*first, *run_of(1, 4, 2)])
    assert total(site)["unmeasured_cpu_hours"] == unmeasured


@pytest.mark.parametrize(
    ("job", "step"),
    [("OUT_OF_MEMORY", "OUT_OF_MEMORY"), ("OUT_OF_ME+", "FAILED"), ("COMPLETED", "OUT_OF_MEMORY")],
)
def test_a_job_that_ran_out_of_memory_left_none_idle(accounted, job, step):
    found = accounted(
        record(1, State=job, AllocTRES="cpu=4,mem=64G"), record("1.batch", State=step, MaxRSS="3G")
    )
    assert found["idle_mem_gb_hours"] == 0


@pytest.mark.parametrize("accounting_first", [True, False])
def test_our_own_samples_do_not_outweigh_a_kill_for_memory(story, accounting_first):
    story.start(mem="3GB", end=epoch(1))
    killed = sacct(1, State="OUT_OF_MEMORY", AllocTRES="cpu=8,mem=64G")
    if accounting_first:
        load(story.site, killed, header=True)
    story.run("70m")
    if not accounting_first:
        load(story.site, killed, header=True)
    assert total(story.site)["idle_mem_gb_hours"] == 0


@pytest.mark.parametrize("share", ["gres/shard=1", "gres/shard:a100=2", "gres/mps=50"])
def test_a_share_of_a_card_is_no_whole_gpu(accounted, share):
    comment = jobstats(n1={"total_time": 7200, "gpu_utilization": {"0": 10}})
    found = accounted(record(1, AllocTRES=f"cpu=4,{share}", AdminComment=comment))
    assert found["gpu_hours"] == 0
    assert found["used_cpu_hours"] == 2


@pytest.mark.parametrize(
    ("steps", "idle"),
    [
        ({"batch": "n1"}, None),
        ({"batch": "n1", "0": "n[1-2]", "1": "n[2-3]"}, None),
        ({"batch": "n1", "0": "n[2-3]", "1": "n4"}, 15),
        ({"batch": "n1", "extern": "n[1-4]"}, 15),
    ],
)
def test_a_job_is_measured_only_if_some_step_ran_on_each_node(accounted, steps, idle):
    lines = (record(f"1.{it}", NodeList=on, NTasks=1, MaxRSS="1G") for it, on in steps.items())
    found = accounted(record(1, **FOUR_NODES), *lines)
    assert found["idle_cpu_hours"] == idle
    assert (found["idle_mem_gb_hours"] is None) == (idle is None)


@pytest.mark.parametrize(("nodes", "idle"), [(2, None), (4, 15)])
def test_without_host_lists_the_steps_numbers_of_nodes_tell(site, nodes, idle):
    steps = record("1.batch"), record("1.0", AllocTRES=f"cpu=4,node={nodes}")
    imported(site, [record(1, **FOUR_NODES), *steps], "JobID|User|Start|End|AllocTRES|TotalCPU")
    assert total(site)["idle_cpu_hours"] == idle


def test_jobstats_does_not_see_a_node_without_a_step_either(accounted):
    comment = jobstats(n1={"total_time": 3600}, **{f"n{i}": {"total_time": 0} for i in (2, 3, 4)})
    found = accounted(record(1, AdminComment=comment, **FOUR_NODES), record("1.batch"))
    assert found["unmeasured_cpu_hours"] == 12


@pytest.mark.parametrize("time", ["717-14:13:20", "213503982334-14:25:51"])
def test_an_impossible_cpu_time_is_unmeasured(accounted, time):
    assert accounted(record(1, TotalCPU=time))["unmeasured_cpu_hours"] == 4


def test_a_line_break_in_a_name_loses_neither_a_job_nor_its_memory(accounted):
    found = accounted(record(1, JobName="a\nb"), record("1.batch", MaxRSS="2G"))
    assert found["jobs"] == 1
    assert found["used_mem_gb_hours"] == 2


@pytest.mark.parametrize("piece", [b"x", b"x" * 99 + b"\n"], ids=["one line", "one record"])
def test_the_daemon_stops_reading_at_a_record_that_is_too_long(site, monkeypatch, piece):
    read = []

    def answer(command, timeout, env):
        if "--allocations" in command:
            yield f"1|{datetime.fromtimestamp(epoch(0), UTC):%Y-%m-%dT%H:%M:%S}|\n".encode()
            return
        for number in range(1200):
            read.append(number)
            yield piece * (2**18 // len(piece))

    answer_with(monkeypatch, answer)
    with pytest.raises(Failure, match="longer than 1 MB"):
        poll_at(site, 1)
    assert len(read) < 10
