"""One job's page and its JSON."""

import re
from datetime import UTC, datetime

import pytest

from alerter.core.job import Node
from alerter.core.units import GIB
from tests.support.accounting import epoch, load, sacct
from tests.support.pages import IDLE, LOGIN

pytestmark = pytest.mark.slow


def test_the_page_says_what_the_mail_says(story, pages):
    story.site.rule(IDLE, snooze="3h", repeat="2h")
    submitted = "tres_per_job=gres/gpu:2 cpus_per_task=32 memory_per_node=65536"
    held = {"cores": 32, "time_limit": 86400, "submitted": submitted, "tasks": 1}
    story.start(gpu=["90%", "0%"], cpu="1", mem="2GB", **held)
    pages.run("35m")
    page, (mail,) = pages.words("/jobs/1"), story.relay.mails
    above_the_plots = page.partition("Use over time")[0]
    assert mail["Subject"].partition(": ")[2] in above_the_plots
    for said in (
        "GPU 1",
        "What you can do:",
        "scancel 1",
        "--gpus=1",
        "pause these notices for 3 h, until Mon 4 Jan 03:30 UTC or later",
        'scontrol update job=1 comment="alerter:snooze=3h"',
    ):
        assert said in above_the_plots
        assert said in mail.words
    assert "whether the peak GPU use is below 1% over 30 min on any GPU. Yes: measured" in page
    assert "Next: another mail on Mon 4 Jan 02:30 UTC, if nothing changes." in page
    assert "Mon 4 Jan 00:30 UTC Mailed ada@example.edu under idle" in page


def test_a_plot_has_the_allocation_the_threshold_and_the_notice_in_their_places(story, pages):
    story.site.rule("mean(cpu.util) < 25% over 30m")
    story.start(cpu="1", cores=8)
    pages.run("65m")
    plot = re.search(r"<figure.*?</figure>", pages.html("/jobs/1"), re.S)[0]
    full, threshold = (
        float(re.search(rf'class="{name}" x2="100%" y1="([0-9.]+)', plot)[1])
        for name in ("full", "threshold")
    )
    floor, used = 97, float(re.search(r'class="line" d="M0.0,([0-9.]+)', plot)[1])
    assert (floor - threshold) / (floor - full) == pytest.approx(2 / 8, abs=0.002)
    assert (floor - used) / (floor - full) == pytest.approx(1 / 8, abs=0.002)
    assert '<title>mailed, Mon 4 Jan 00:30 UTC</title><line x1="50.0%"' in plot
    assert "8 cores allocated" in plot
    assert "threshold 2 cores" in plot


@pytest.mark.parametrize(
    ("cpu", "said"), [("1", "1 core"), ("1.02", "1 core"), ("1.2", "1.2 cores")]
)
def test_the_unit_fits_the_rounded_figure(story, pages, cpu, said):
    story.start(cpu=cpu)
    pages.run("15m")
    assert f"mean {said} peak" in pages.words("/jobs/1")


@pytest.mark.parametrize("armed", [True, False])
def test_a_cancel_is_threatened_only_where_it_can_happen(story, pages, armed):
    story.site.rule(IDLE, steps=[{"mail": "owner"}, {"after": "2h", "cancel": True}])
    story.site.configure(allow_cancel=armed)
    story.start(gpu="0%")
    pages.run("1h")
    warning = "may be cancelled, at the earliest on Mon 4 Jan 02:30 UTC"
    assert (warning in pages.words("/jobs/1")) == armed
    assert (warning in story.relay.mails[0].words) == armed


@pytest.mark.parametrize("allowed", [True, False])
def test_a_sites_command_is_foretold_as_in_the_mail(story, pages, allowed):
    story.site.rule(IDLE, steps=[{"mail": "owner"}, {"after": "2h", "run": ["/bin/true"]}])
    story.site.configure(allow_run=allowed)
    story.start(gpu="0%")
    pages.run("1h")
    warning = "automatic action on the job, at the earliest on Mon 4 Jan 02:30 UTC"
    assert (warning in story.relay.mails[0].words) == allowed
    assert (warning in pages.words("/jobs/1")) == allowed
    pages.run("2h")
    page = pages.words("/jobs/1")
    assert "automatic action" not in page
    assert f"The site's command {'ran' if allowed else 'would have run'}" in page


def test_an_admin_gets_a_shadow_rules_verdict_and_diagnosis_on_top(story, pages):
    steps = [{"mail": "owner"}, {"after": "2h", "cancel": True}]
    story.site.rule(IDLE, shadow=True, snooze="3h", steps=steps)
    story.site.configure(allow_cancel=True)
    pages.configure(**LOGIN)
    for gpu in "0%", "90%", "no data":
        story.start(gpu=gpu, cpu="0")
    pages.run("1h")
    low, ok, unknown = (pages.words(f"/jobs/{n}", "root").partition("Use over")[0] for n in "123")
    assert "Job 1 Low in shadow GPU idle since" in low
    assert "Only a shadow rule finds this job low" in low
    assert not re.search("cancelled|snooze", low)
    assert "Job 2 OK No rule finds this job's use low That is by a shadow rule" in ok
    assert "Job 3 Unknown" in unknown
    for job in "123":
        assert f"Job {job} No rule" in pages.words(f"/jobs/{job}", "ada")
        assert not re.search("shadow|threshold|idle since", pages.html(f"/jobs/{job}", "ada"))


def test_a_task_that_was_told_with_its_array_says_so(story, pages):
    story.start(gpu="0%", array="1", label="1_0")
    story.start(gpu="90% for 10m, 0%", array="1", label="1_1")
    story.start(gpu="90%", array="1", label="1_2")
    pages.run("1h")
    told = "mailed about other tasks of this array on Mon 4 Jan 00:30 UTC."
    assert [told in pages.words(f"/jobs/1_{task}") for task in "012"] == [False, True, False]
    assert "Nobody has been mailed" not in pages.words("/jobs/1_1")


@pytest.mark.parametrize("later", [[], [{"after": "2h", "mail": "admins"}]])
def test_a_step_that_the_time_limit_forestalls_is_not_promised(story, pages, later):
    story.site.rule(IDLE, repeat="2h", steps=[{"mail": "owner"}, *later])
    for limit in 2 * 3600, 3 * 3600, None:
        story.start(gpu="0%", time_limit=limit)
    pages.run("1h")
    for job in "123":
        explained = story.site.run("explain", job, "--at", story.now).out
        for words in pages.words(f"/jobs/{job}"), " ".join(explained.split()):
            assert "Mon 4 Jan 02:30 UTC, if nothing changes" in words
            assert ("but the job reaches its time limit first" in words) == (job == "1")


def test_work_that_reached_the_store_after_the_cycle_clears_the_job(story, pages):
    story.start(gpu="0%")
    pages.run("40m")
    story.measure("1", "gpu.util", "90%")
    page = pages.words("/jobs/1")
    assert "Job 1 OK No rule finds this job's use low" in page
    assert "The last cycle found it low, but data has come since." in page
    assert "Next:" not in page


def test_a_gap_is_a_gap_and_not_a_zero(story, pages):
    story.start(gpu="80% for 20m, no data for 10m, 0%")
    pages.run("65m")
    found, series = pages.metrics(1)
    assert series["gpu.util", "n1-0", 0] == [80] * 20 + [None] * 10 + [0] * 30
    assert found["start"] == "2027-01-04T00:00:00+00:00"
    assert found["step"] == 60
    assert found["silent_nodes"] == []
    html = pages.html("/jobs/1")
    assert re.search(r'class="line" d="([^"]*)"', html)[1].count("M") == 2
    assert '<rect class="gap" x="33.33%" y="6%" width="16.67%"' in html


def test_a_silent_node_is_named_and_not_held_against_the_job(story, pages):
    story.site.rule("mean(cpu.util) < 10% over 30m")
    story.start(cpu=["0", "8 for 10m, no data"], nodes=2)
    pages.run("1h")
    assert pages.metrics(1)[0]["silent_nodes"] == ["n1-1"]
    page = pages.words("/jobs/1")
    assert "No data lately from n1-1." in page
    assert "Cannot tell: a node is silent" in page
    assert "scancel" not in page


def test_each_period_has_its_length_and_a_long_one_keeps_memory_peaks(story, pages):
    story.site.configure(every="10h")
    story.start(cpu="2 for 1m, 7", mem="1GB for 2m, 50GB for 1m, 1GB")
    pages.run("40h")
    lengths = {}
    for period in "1h", "6h", "24H", "job":
        found, series = pages.metrics(1, period)
        lengths[period] = len(series["cpu.cores", "n1-0", None]) * found["step"] / 3600
    assert lengths == {"1h": 1, "6h": 6, "24H": 24, "job": 30}
    assert series["cpu.cores", "n1-0", None][:2] == [6, 7]
    assert series["mem.used", "n1-0", None][:2] == [50 * GIB, GIB]


def test_an_ended_neighbour_keeps_its_part_of_a_nodes_data(story, pages, monkeypatch):
    monkeypatch.setattr("alerter.state.state._PIECE", 0)
    series = {"cpu.cores": {"job_tag": None}}
    story.site.configure(metrics=story.site.settings["metrics"] | {"series": series})
    for job in story.start(cpu="8"), *(story.start(end=story.now + 600 * n) for n in (1, 2)):
        story.change(job, nodes=(Node("shared", 8, 8, GIB),))
    pages.run("65m")
    assert pages.metrics(1)[1]["cpu.cores", "shared", None] == [None] * 20 + [8] * 40


def test_a_span_that_is_fetched_in_pieces_is_the_same(story, pages, monkeypatch):
    shared = (Node("shared", 8, 8, GIB),)
    for job in [story.start(cpu="1 for 7m, 2 for 31m, no data for 3m, 5") for _ in range(9)]:
        story.change(job, nodes=shared)
    pages.run("65m")
    whole = pages.metrics(1)
    monkeypatch.setattr("alerter.web.series.MOST_SAMPLES", 30)
    assert pages.metrics(1) == whole
    assert whole[1]["cpu.cores", "shared", None] == [1] * 7 + [2] * 31 + [None] * 3 + [5] * 19


def test_a_job_too_large_to_fetch_is_cut_short_and_says_so(story, pages, monkeypatch):
    monkeypatch.setattr("alerter.web.page_job.MOST_SAMPLES", 40)
    story.start(gpu=["0%", "0%"])
    story.start(gpu=["0%", "0%"], end=story.now + 3000)
    pages.run("1h")
    assert "that it got. The job is too large" in pages.words("/jobs/2")
    page = pages.words("/jobs/1")
    assert "drawn for 20 min at most" in page
    assert "Low use The rule's condition holds, on enough data. The job is too large" in page


def test_a_job_of_many_nodes_is_drawn_a_page_at_a_time(story, pages):
    story.start(cpu="8", nodes=30)
    pages.run("10m")
    drawn = [re.findall(r"CPU (n1-\d+)", pages.words(f"/jobs/1?page={n}")) for n in (1, 2)]
    assert drawn == [[f"n1-{i}" for i in range(20)], [f"n1-{i}" for i in range(20, 30)]]


def test_an_ended_job_is_shown_as_at_its_end(story, pages):
    story.start(gpu="0%", end=story.now + 3600, label="7_1", array="7")
    pages.run("5h")
    page = pages.words("/jobs/7_1")
    recorded, todays = page.split("What today's rules would say")
    assert "Ended Mon 4 Jan 01:00 UTC" in page
    assert "What was recorded Mon 4 Jan 00:30 UTC Mailed ada@example.edu" in recorded
    assert "At its end: GPU idle since" in todays
    assert "scancel" not in page
    assert pages.metrics(1, "job")[1]["gpu.util", "n1-0", 0] == [0] * 60
    assert pages.listed() == []


def test_a_listed_job_has_a_page_though_we_never_saw_it_run(story, pages, monkeypatch):
    story.start(gpu="0%", start=story.now - 7200, end=story.now - 3600)
    story.start(gpu="0%", start=story.now + 60)  # by the scheduler's clock
    monkeypatch.setattr(story, "listing", lambda now: [it.job for it in story.jobs.values()])
    pages.run("5m")
    assert "At its end: GPU idle since" in pages.words("/jobs/1")
    assert "the job has only just started" in pages.words("/jobs/2")
    assert [job["id"] for job in pages.get("/api/jobs").json()["jobs"]] == ["2"]


def test_a_job_that_has_just_started_or_is_suspended_has_a_page(story, pages):
    story.start(gpu="0%")
    story.start(gpu="0%", start=story.now - 7200, suspended=True, resumed=story.now - 3600)
    pages.run("5m")
    assert "the job has only just started" in pages.words("/jobs/1")
    assert pages.metrics(1)[1] == {}
    suspended = pages.words("/jobs/2")
    assert "The job is suspended. Next: nothing until the job runs again." in suspended
    assert "Too young" not in suspended
    assert "resumed" not in suspended


def test_the_form_in_the_header_finds_a_job_by_its_label(story, pages):
    story.start(gpu="0%", label="80+1")
    pages.run("5m")
    assert "Job 80+1" in pages.words("/jobs?id=+80%2B1+")


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/api/jobs/99/metrics", 404, 'No job "99" has been seen to run.'),
        ("/api/jobs/1'%20OR%201=1%00/metrics", 404, "has been seen to run."),
        ("/api/jobs/1/metrics?period=fortnight", 400, "Choose from: 1h, 6h, 24h, job."),
        ("/api/nothing", 404, "not found"),
    ],
)
def test_a_bad_request_gets_a_message(story, pages, path, status, message):
    story.start(gpu="0%")
    pages.run("10m")
    reply = pages.get(path)
    assert reply.status_code == status
    assert message in reply.json()["error"]


def test_a_store_that_is_down_is_named_and_nothing_looks_idle(story, pages):
    story.start(gpu="0%")
    pages.run("20m")
    story.down.add("influx")
    pages.run("20m")
    reply = pages.get("/api/jobs/1/metrics")
    assert reply.status_code == 502
    assert "connection refused" in reply.json()["error"]
    page = pages.words("/jobs/1")
    assert "The metric store failed: demo: connection refused" in page
    assert "The data cannot tell" in page
    assert "A metric store does not answer" in pages.words("/")
    assert "It is not known which nodes are silent" in pages.words("/nodes?only=silent")


def test_a_job_that_only_accounting_knows_has_its_totals_and_no_verdict(story, pages):
    step = sacct("7.batch", -3, -1, MaxRSS="2G", NTasks=1)
    step += sacct("7.extern", -3, -1, NodeList="n[1-2]")  # Both nodes were measured.
    held = {"AllocTRES": "cpu=4,mem=8G,node=2,gres/gpu=3", "NodeList": "n[1-2]"}
    load(story.site, sacct(7, -3, -1, **held), step, sacct(8, -3, -1, NodeList=""), header=True)
    pages.run("5m")
    page = pages.words("/jobs/7")
    assert "Held 3 GPUs and 4 cores on 2 nodes Memory 8 GB Started Sun 3 Jan 21:00 UTC" in page
    assert "Not measured for 3 Busy cores, on average 0.5 of 4 Peak memory 2 GB of 8 GB" in page
    assert "No metric store has samples that name this job." in page
    found, series = pages.metrics(7)
    assert found["job"]["cpus"] == 4
    assert series == {}
    assert found["silent_nodes"] == []
    assert "Held 4 cores Memory" in pages.words("/jobs/8")


@pytest.mark.parametrize("named", [True, False])
def test_a_job_outlasts_its_record_and_is_drawn_from_series_that_name_it(story, pages, named):
    series = {"cpu.cores": {"job_tag": None}} if not named else {}
    story.site.configure(
        retention="1h", metrics=story.site.settings["metrics"] | {"series": series}
    )
    story.start(gpu="0%", cpu="3", end=story.now + 3600)
    pages.run("4h")
    page, (_, series) = pages.words("/jobs/1"), pages.metrics(1)
    assert "Only the totals of this job are kept" in page
    assert "Mailed ada@example.edu under idle" in page
    assert series["gpu.util", "n1-0", None] == [0] * 60
    assert series.get(("cpu.cores", "n1-0", None)) == ([3] * 60 if named else None)


def test_a_snooze_that_the_mail_does_not_offer_is_not_on_the_page(story, pages):
    story.site.rule(IDLE, snooze="3h")  # It would end before the next mail is due.
    story.start(gpu="0%")
    pages.run("35m")
    assert "snooze" not in story.relay.mails[0].words
    assert "snooze" not in pages.words("/jobs/1")


def test_the_idle_gpu_of_64_comes_first_with_its_idle_span(story, pages):
    story.start(gpu=[*["90%"] * 62, "90% for 15m, 0%", "90%"], nodes=16)
    pages.run("65m")
    first, *others = re.findall(r"<figure.*?</figure>", pages.html("/jobs/1"), re.S)
    assert 'aria-label="GPU 2 on n1-15' in first
    assert '<g class="idle"><line x1="25.0%" x2="100%"' in first
    assert not [plot for plot in others if 'class="idle"' in plot]


def test_a_plot_has_an_axis_dates_units_and_a_readout(story, pages):
    story.start(cpu="2 for 30m, no data for 10m, 6", cores=8)
    pages.run("65m")
    plot = re.search(r"<figure.*?</figure>", pages.html("/jobs/1"), re.S)[0]
    assert re.findall(r'class="axis"[^>]*>([^<]*)', plot) == ["0", "4", "8"]
    assert "<span>Mon 4 Jan 00:00 UTC</span> <span>Mon 4 Jan 01:00 UTC</span>" in plot
    assert "peak</span> 6 cores" in plot
    assert "4 Jan 00:28 to 00:30: 2 cores" in plot
    assert "4 Jan 00:30 to 00:32: no data" in plot
    assert "4 Jan 00:58 to 01:00: 6 cores" in plot


def test_why_a_job_is_not_low_is_on_top_with_its_time(story, pages):
    exception = {"user": "ben", "first": "2h", "reason": "ticket 7"}
    story.site.rule(IDLE, snooze="3h", **{"except": exception})
    story.start(gpu="0%")
    story.start(gpu="0%", comment="alerter:snooze=5h")
    story.start(gpu="0%", user="ben")
    pages.run("15m")
    young, snoozed, spared = (pages.words(f"/jobs/{n}").partition("Use over")[0] for n in "123")
    assert "not run long enough yet. Next: nothing until Mon 4 Jan 00:30 UTC" in young
    assert "Its owner has paused its notices. Next: nothing until Mon 4 Jan 03:00 UTC" in snoozed
    assert "an exception: user ben (ticket 7). Next: nothing until Mon 4 Jan 02:00 UTC" in spared


def test_expired_data_is_not_blamed_on_a_node(story, pages):
    story.start(gpu="0%", end=story.now + 3600)
    pages.run("90m")
    story.measure("1", "gpu.util", "no data")
    page = pages.words("/jobs/1")
    assert "They may have expired." in page
    assert "n1-0. A node" not in page
    assert "silent" not in page


@pytest.mark.parametrize("skew", [0, -40, 40])
def test_a_digest_that_named_a_job_is_recorded(story, pages, skew):
    digest = {"at": "mon 03:00", "when": "cpu.util < 50%"}
    story.site.configure(every="30m", digests={"waste": digest})
    story.start(cpu="1", cores=4, end=epoch(1))
    pages.run("2h")
    began = datetime.fromtimestamp(epoch(0) + skew, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    assert load(story.site, sacct(1, 0, 1, Start=began), header=True).status == 0
    pages.run("2h")
    assert "03:00 UTC Named in the digest waste, mailed to ada@" in pages.words("/jobs/1")
    explained = story.site.run("explain", "1", "--at", story.now, "--json").json
    assert [event["what"] for event in explained["events"]] == ["digest"]
    assert explained["notices"] == []


def test_a_digest_that_was_refused_is_not_recorded(story, pages):
    story.relay.answers["ada@example.edu"] = "550 unknown"
    digest = {"at": "mon 02:00", "when": "cpu.util < 50%"}
    story.site.configure(every="30m", digests={"waste": digest})
    story.start(cpu="1", end=epoch(1))
    pages.run("3h")
    assert story.relay.recipients == ["ops@example.edu"]
    assert "No notice, digest or cancel was recorded" in pages.words("/jobs/1")


def test_an_arrays_id_as_a_mail_prints_it_leads_to_its_tasks(story, pages):
    for task, use in (2, "90%"), (3, "0%"), (9, "0%"):
        story.start(gpu=use, label=f"70_{task}", array="70", end=story.now + 3600)
    pages.run("35m")
    for name in "70", "70_[2-3,9]", "70_2,70_3,70_9":
        page = pages.words(f"/jobs?id={name}")
        assert "Job 70_3" in page
        assert "The others: 70_9 , 70_2 ." in page
    for name in "70_[4-8]", "70_[3-2]", "70_[2", "*", "70_[100-999999999999]":
        assert pages.get(f"/jobs/{name}").status_code == 404
    pages.run("1h")
    assert "Job 70_3" in pages.words("/jobs/70_[3,9]")


def test_a_trailing_slash_leads_to_the_page(story, pages):
    story.start(gpu="0%", label="80+1")
    pages.run("5m")
    assert pages.get("/jobs/80+1/?period=6h").url == f"{pages.url}/jobs/80%2B1?period=6h"
    for path in "/jobs/1/", "/jobs/", "/nodes/", "/api/jobs/1/metrics/":
        assert pages.get(path).ok


def test_only_the_nodes_on_a_page_are_fetched_for_its_plots(story, pages, monkeypatch):
    story.start(cpu="8", nodes=30, start=story.now - 6 * 3600)
    pages.run("5m")
    fetch, hosts = story.fetch, set()

    def noting(query, start, end):
        points = fetch(query, start, end)
        hosts.update(key[0] for key in points.keys if start < story.now - 3 * 3600)
        return points

    monkeypatch.setattr(story, "fetch", noting)
    pages.html("/jobs/1?page=2")
    assert hosts == {f"n1-{i}" for i in range(20, 30)}
