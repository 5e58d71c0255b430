"""Old accounting files."""

import base64
import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from bench import history
from tests.support.accounting import (
    SACCT,
    epoch,
    grid_engine,
    load,
    sacct,
    sacct_line,
    sacct_record,
    total,
)
from tests.support.servers import ROOT, SHARED, needs_shared

REAL = ROOT / "tests" / "data" / "gridengine-accounting.txt"
SONAR = (
    "JobID JobIDRaw User Account State Start End AveCPU AveDiskRead AveDiskWrite AveRSS AveVMSize "
    "ElapsedRaw ExitCode Layout MaxRSS MaxVMSize MinCPU ReqCPUS ReqMem ReqNodes Reservation Submit "
    "Suspended SystemCPU TimelimitRaw UserCPU NodeList Partition AllocTRES Priority JobName"
)


def dump(site):
    with closing(sqlite3.connect(site.config.state)) as database:
        return list(database.iterdump())


def explained(site, job):
    return site.run("explain", job, "--at", epoch(1000), "--json").json


def test_a_real_grid_engine_file_adds_up_and_a_second_import_changes_nothing(site):
    assert "6 ended jobs, 6 of them new" in site.run("import", REAL).out
    records = [line.split(":") for line in REAL.read_text().splitlines() if line[0] != "#"]
    found = total(site)
    assert found["cpu_hours"] == approx(sum(int(r[13]) * int(r[34]) for r in records) / 3600, 1e-4)
    assert found["used_cpu_hours"] == approx(sum(float(r[36]) for r in records) / 3600, 1e-4)
    assert found["gpu_hours"] == approx(80 / 3600, 1e-4)
    assert found["used_gpu_hours"] is None
    before = dump(site)
    assert "6 ended jobs, 0 of them new" in site.run("import", REAL).out
    assert dump(site) == before


@needs_shared
def test_a_sites_sacct_file_adds_up_and_a_second_import_changes_nothing(site):
    path = SHARED / "sites" / "sonar" / "sacct-P.txt"
    assert "name its columns" in site.run("import", path).err
    assert site.run("import", path, "--columns", SONAR).status == 0
    expected = dict.fromkeys(("jobs", "cpu_hours", "gpu_hours", "used_cpu_hours"), 0)
    for line in path.read_text().splitlines():
        row = dict(zip(SONAR.split(), line.split("|"), strict=True))
        if "." not in row["JobID"] and row["End"] != "Unknown" and row["AllocTRES"]:
            held = dict(part.split("=") for part in row["AllocTRES"].split(","))
            expected["jobs"] += 1
            expected["cpu_hours"] += int(held["cpu"]) * int(row["ElapsedRaw"]) / 3600
            expected["gpu_hours"] += int(held.get("gres/gpu", 0)) * int(row["ElapsedRaw"]) / 3600
            for clock in row["UserCPU"], row["SystemCPU"]:
                parts = map(float, clock.replace("-", ":").split(":")[::-1])
                hours = zip(parts, (1 / 3600, 1 / 60, 1, 24), strict=False)
                expected["used_cpu_hours"] += sum(part * size for part, size in hours)
    found, before = total(site), dump(site)
    assert {name: found[name] for name in expected} == approx(expected)
    site.run("import", path, "--columns", SONAR)
    assert dump(site) == before


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\n\n").rstrip(),
        lambda text: text + text,
    ],
    ids=["gzip", "windows", "blank lines", "joined"],
)
@pytest.mark.parametrize("text", [grid_engine(1), f"{SACCT}\n{sacct(1)}"], ids=["ge", "sacct"])
def test_a_file_is_read_however_it_was_saved(site, saved, text):
    (site.folder / "old").write_bytes(saved(text.encode()))
    result = site.run("import", site.folder / "old")
    assert "skipped" not in result.err
    assert total(site)["cpu_hours"] == 4
    assert total(site)["used_cpu_hours"] == 1


def test_grid_engines_times_come_in_three_units_and_its_lines_in_two_forms(site):
    record = {"job_number": 4, "owner": "ada", "slots": 4, "category": "-l gpu=1"}
    record |= {"start_time": epoch(0) * 10**6, "end_time": epoch(1) * 10**6}
    line = json.dumps(record | {"usage": {"eusage": {"cpu": 3600.0}}})
    load(site, grid_engine(1), grid_engine(2, unit=1000), grid_engine(3, unit=10**6), line)
    found = total(site, "--since", epoch(0), "--until", epoch(1))
    assert [found[it] for it in ("jobs", "cpu_hours", "used_cpu_hours", "gpu_hours")] == [
        4,
        16,
        4,
        4,
    ]


def test_a_request_with_colons_and_a_sites_own_name_for_gpus_are_read(site):
    site.configure(jobs=site.settings["jobs"] | {"gpu_resource": "ngpus"})
    load(site, grid_engine(1, asked="-l ngpus=2,h_rt=2:00:00,h_vmem=2G -binding linear:4"))
    assert total(site)["gpu_hours"] == 8
    assert total(site)["mem_gb_hours"] == 8
    assert explained(site, 1)["job"]["time_limit"] == 7200


@pytest.mark.parametrize(
    ("per_job", "asked", "held"),
    [("GPU", "gpu=2", (2, 8)), (["h_vmem"], "gpu=2", (8, 2)), ([], "gpu=0.25", (1, 8))],
)
def test_a_request_counts_for_each_slot_or_once(site, per_job, asked, held):
    site.configure(history={"per_job": per_job})
    load(site, grid_engine(1, asked=f"-l {asked},h_vmem=2G"))
    gpu_hours, mem_gb_hours = held
    assert total(site)["gpu_hours"] == gpu_hours
    assert total(site)["mem_gb_hours"] == mem_gb_hours


@pytest.mark.parametrize("order", [1, -1])
def test_a_parallel_jobs_parts_add_their_use_once_and_no_allocation(site, order):
    lines = [grid_engine(1, subtask="1.n2"), grid_engine(1, subtask="1.n3"), grid_engine(1)]
    for line in lines[::order] * 2:
        load(site, line)
    assert [total(site)[it] for it in ("jobs", "cpu_hours", "used_cpu_hours")] == [1, 4, 3]


def test_each_task_and_each_retry_is_a_run_of_its_own(site):
    load(site, grid_engine(1, task=1), grid_engine(1, task=2), grid_engine(1, 2, 3, task=2))
    assert total(site)["jobs"] == 3


def test_a_bad_line_is_named_and_the_rest_is_kept(site):
    wrong = grid_engine(3, slots="four"), grid_engine(4, 2, 1)
    result = load(site, grid_engine(1), grid_engine(2)[:50] + "\n", *wrong, grid_engine(5))
    assert result.status == 0
    assert total(site)["jobs"] == 2
    assert "old.txt:2: skipped, as it has 11 fields" in result.err
    assert 'old.txt:3: skipped, as field 35, slots, is "four"' in result.err
    assert "old.txt:4: skipped, as start_time and end_time" in result.err
    assert "Skipped: 3 bad lines" in result.out


def test_the_zeros_that_a_crash_leaves_cost_only_their_line(site):
    result = load(site, grid_engine(1), "\0" * 99 + "\n", grid_engine(2))
    assert "old.txt:2: skipped" in result.err
    assert total(site)["jobs"] == 2


def test_what_came_before_the_damage_in_a_packed_file_is_kept(site):
    packed = gzip.compress("".join(grid_engine(job) for job in range(1, 3000)).encode())
    (site.folder / "old.gz").write_bytes(packed[: len(packed) // 2])
    result = site.run("import", site.folder / "old.gz")
    assert result.status == 1
    assert "cannot read" in result.err
    assert 500 < total(site)["jobs"] < 2999


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Dear all,\n", "neither a Grid Engine accounting file nor"),
        (grid_engine(1).encode("utf-16"), "not UTF-8"),
        (b"JobID|User|Start\n", "these columns are missing: End or ElapsedRaw or Elapsed"),
        (f"{SACCT}\n{sacct(1, Start='01/02/2027 10:00')}".encode(), "not a time like"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(site, content, cause):
    (site.folder / "old").write_bytes(content)
    result = site.run("import", site.folder / "old")
    assert result.status == 2, result.err
    assert cause in result.err, result.err


def test_a_bar_in_a_name_and_a_word_for_a_limit_lose_no_job(site):
    limits = "UNLIMITED", "Partition_Limit", "365-00:00:00"
    jobs = (sacct(job, JobName="a|b", Timelimit=limit) for job, limit in enumerate(limits, 1))
    load(site, *jobs, header=True)
    found = [explained(site, job)["job"] for job in (1, 2, 3)]
    assert [job["time_limit"] for job in found] == [None, None, 31536000]
    assert {(job["name"], job["cpus"]) for job in found} == {("a|b", 4)}


def test_sacct_times_are_on_the_sites_clock_even_in_the_hour_that_comes_twice(site):
    site.configure(timezone="Europe/Oslo")
    times = "2026-10-25T01:30:00|2026-10-25T02:30:00|7200"
    load(site, f"JobID|User|Start|End|ElapsedRaw|NCPUS\n1|ada|{times}|1\n")
    assert explained(site, 1)["job"]["end"] == "2026-10-25T02:30:00+01:00"
    assert total(site)["cpu_hours"] == 2


@pytest.mark.parametrize("columns", [{"TotalCPU": "00:00:00"}, {"State": "NODE_FAIL"}])
def test_a_cpu_time_that_slurm_lost_is_unmeasured_and_not_idle(site, columns):
    load(site, sacct(1, **columns), header=True)
    assert total(site)["idle_cpu_hours"] is None
    assert total(site)["unmeasured_cpu_hours"] == 4


def test_a_job_whose_first_steps_are_not_in_the_file_is_unmeasured(site):
    load(site, sacct(1), sacct("1.batch", MaxRSS="1G"), sacct("1.7", NTasks=1), header=True)
    assert total(site)["idle_cpu_hours"] is None
    assert total(site)["idle_mem_gb_hours"] is None


def test_peak_memory_adds_the_tasks_and_steps_that_ran_together(site):
    steps = [
        sacct("1.batch", MaxRSS="1G", NTasks=1),
        sacct("1.0", 0, 0.5, MaxRSS="1048576K", NTasks=2),
        sacct("1.1", 0.25, 0.5, MaxRSS="512M", NTasks=2),
        sacct("1.2", 0.5, 1, MaxRSS="2G", NTasks=1),
    ]
    uncounted = sacct(2), sacct("2.0", MaxRSS="1G")
    load(site, sacct(1), *steps, *uncounted, header=True)
    found = total(site)
    assert [found[f"{it}_mem_gb_hours"] for it in ("used", "idle", "unmeasured")] == [4, 4, 8]


def test_a_jobstats_summary_measures_gpus_and_a_missing_one_does_not(site):
    node = {"total_time": 7200, "used_memory": 2**31, "gpu_utilization": {"0": 80, "1": 0}}
    packed = (
        "JS1:"
        + base64.b64encode(gzip.compress(json.dumps({"nodes": {"n1": node}}).encode())).decode()
    )
    held = "cpu=4,mem=8G,node=1,gres/gpu=2,gres/gpu:a100=2"
    comments = packed, "JS1:None", "JS1:Short", packed[:30]
    jobs = (sacct(job, AllocTRES=held, AdminComment=it) for job, it in enumerate(comments, 1))
    load(site, *jobs, header=True)
    found = total(site)
    assert [found[f"{it}_gpu_hours"] for it in ("used", "idle", "unmeasured")] == [0.8, 1.2, 6]
    assert found["used_cpu_hours"] == 5
    assert found["used_mem_gb_hours"] == 2


def test_a_jobstats_summary_with_no_cpu_time_measures_none(site):
    packed = gzip.compress(json.dumps({"nodes": {"n1": {"total_time": 0}}}).encode())
    comment = f"JS1:{base64.b64encode(packed).decode()}"
    load(site, sacct(1, TotalCPU="00:00:00", AdminComment=comment), header=True)
    assert total(site)["idle_cpu_hours"] is None
    assert total(site)["unmeasured_cpu_hours"] == 4


def test_running_and_waiting_jobs_are_left_out(site):
    running = sacct(1, State="RUNNING", End="Unknown")
    never = sacct(2, State="CANCELLED by 5", Start="None", AllocTRES="")
    assert "Left out: 2 that had not ended" in load(site, running, never, header=True).out
    assert total(site)["jobs"] == 0


def test_explain_knows_an_imported_job(site):
    load(site, sacct("7_2"), header=True)
    site.list()
    shown = site.run("explain", "7_2", "--at", epoch(9)).out
    assert "Job 7_2 (run) of ada: 4 CPUs on n1." in shown
    assert ["Cores", "4", "1", "-", "100%"] in [line.split() for line in shown.splitlines()]
    assert site.run("explain", "8", "--at", epoch(9)).status == 2


@pytest.mark.parametrize(
    ("slots", "cpu", "used"),
    [(1, 62e6, None), (16, 62e6, None), (1, 1e19, None), (1, -5, None), (1, 32 * 3600, 32)],
)
def test_a_cpu_time_that_no_host_could_give_is_unmeasured(site, slots, cpu, used):
    load(site, grid_engine(1, slots=slots, cpu=cpu))
    assert total(site)["cpu_hours"] == slots
    assert total(site)["used_cpu_hours"] == used


@pytest.mark.parametrize("order", [1, -1])
def test_an_impossible_cpu_time_of_one_part_leaves_its_job_unmeasured(site, order):
    for line in [grid_engine(1, cpu=62e6, subtask="1.n2"), grid_engine(1)][::order]:
        load(site, line)
    assert total(site)["used_cpu_hours"] is None


def test_an_import_corrects_an_impossible_cpu_time_that_was_stored_earlier(site):
    load(site, grid_engine(1, cpu=62e6))
    with closing(sqlite3.connect(site.config.state)) as database, database:
        database.execute("UPDATE history SET cpu_used = 62e6, cpu_measured = 3600")
    load(site, grid_engine(1, cpu=62e6))
    assert total(site)["used_cpu_hours"] is None


@pytest.mark.parametrize(("limit", "idle"), [(86400, 0), (3600, 7)])
def test_a_grid_engine_job_killed_before_its_time_limit_left_no_memory_idle(site, limit, idle):
    load(site, grid_engine(1, asked=f"-l h_rt={limit},h_vmem=2G", failed=37))
    assert total(site)["idle_mem_gb_hours"] == idle


@pytest.mark.parametrize("ending", ["\n", ":NONE:0:0\n"], ids=["45 fields", "more fields"])
@pytest.mark.parametrize(
    ("name", "account"),
    [("a:b", "sge"), ("at 12:30:05", "sge"), ("a:b:c:d:5:", "sge"), ("run", "x:y"), ("a:1", "x:y")],
)
def test_colons_in_a_grid_engine_name_or_account_lose_no_job(site, name, account, ending):
    line = grid_engine(7, name=name, account=account, asked="-l h_rt=2:00:00")
    load(site, line.rstrip() + ending)
    job = explained(site, 7)["job"]
    assert job["name"] == name
    assert job["account"] == account
    assert job["time_limit"] == 7200
    assert total(site)["used_cpu_hours"] == 1


@pytest.mark.parametrize(
    "header",
    [
        "JobID|User|Start|End|AllocTRES|TotalCPU|MaxRSS|JobName|SubmitLine",
        "JobID|User|Start|End|AllocTRES|TotalCPU|MaxRSS|SubmitLine|JobName",
        "JobID|User|SubmitLine|Start|End|AllocTRES|TotalCPU|MaxRSS",
        "JobID|JobName|User|Start|End|SubmitLine|AllocTRES|TotalCPU|MaxRSS",
    ],
)
@pytest.mark.parametrize(
    "command",
    ["sbatch --wrap a\nb", "sbatch --wrap \n# a\n\nsleep \\\n10", "sbatch --wrap a | b\r\nc | d\n"],
)
def test_a_command_of_several_lines_loses_no_job(site, header, command):
    steps = (f"{job}{step}" for job in (1, 2) for step in ("", ".batch"))
    lines = (sacct_line(header, sacct_record(it, SubmitLine=command, MaxRSS="2G")) for it in steps)
    assert "skipped" not in load(site, header + "\n", *lines).err
    assert total(site)["used_cpu_hours"] == 2
    assert total(site)["used_mem_gb_hours"] == 4


def test_a_line_that_was_cut_is_named_and_does_not_swallow_the_next(site):
    header = "JobID|User|SubmitLine|Start|End|AllocTRES"
    broken, whole = (sacct_line(header, sacct_record(job, SubmitLine="a\nb")) for job in (1, 3))
    result = load(site, header + "\n", broken, "2|ada|sbat\n", whole)
    assert "old.txt:4: skipped, as it has 3 fields" in result.err
    assert total(site)["jobs"] == 2


def test_a_name_cannot_put_its_job_on_another_user(site):
    header = "JobID|JobName|User|SubmitLine|Start|End|AllocTRES"
    lines = (sacct_line(header, sacct_record(*it)) for it in [(1,), (2,)])
    result = load(site, header + "\n", next(lines), next(lines).replace("run", "run|ben"))
    assert "old.txt:3: skipped" in result.err
    assert [it["user"] for it in site.run("report", "--json").json["users"]] == ["ada"]


@pytest.mark.parametrize("first", ["", grid_engine(1) * 60, f"{SACCT}\n{sacct(1) * 59}"], ids=len)
@pytest.mark.parametrize("packed", [False, True])
def test_a_line_past_the_limit_is_refused_before_its_end_is_read(site, first, packed):
    content = first.encode() + b"x" * 2**22
    # The packed file is cut short, which only a reader that went on to its end would notice.
    (site.folder / "old").write_bytes(gzip.compress(content)[:-20] if packed else content)
    result = site.run("import", site.folder / "old")
    assert result.status == 2
    assert f"old:{61 if first else 1}: it is longer than 1 MB" in result.err


def test_the_benchmarks_sacct_file_has_a_cpu_time_for_every_job(site):
    result = load(site, *history._sacct(10_000))
    assert (result.status, result.err) == (0, "")
    assert total(site)["unmeasured_cpu_hours"] == 0
