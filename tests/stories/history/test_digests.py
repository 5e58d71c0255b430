"""Digests. The story's clock begins on a Monday at midnight."""

import base64
import gzip
import json
from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from alerter.state.state import Snooze, State
from tests.support.accounting import epoch, load, sacct
from tests.support.servers import ROOT

pytestmark = pytest.mark.slow

LOW_CPU = ["cpu_hours >= 4", "cpu.util < 50%"]


def digest(story, when=LOW_CPU, **settings):
    story.site.configure(
        every="30m", digests={"waste": {"at": "mon 09:00", "when": when} | settings}
    )


def ran(story, *jobs):
    assert load(story.site, *jobs, header=True).status == 0


def monday(story, week=0):
    """The daemon runs only from eight to ten."""
    story.now = epoch(168 * week + 8)
    story.run("2h")


def snooze_at(story, hours, *options, user="ada"):
    with freeze_time(datetime.fromtimestamp(epoch(hours), UTC)):
        assert story.site.run("snooze", "--user", user, "--reason", "x", *options).status == 0


def test_many_short_idle_jobs_that_trip_no_rule_are_one_entry_of_one_mail(story):
    story.site.rule("max(gpu.util) < 1% over 2h on any gpu")
    digest(story, "zero_gpu_hours >= 10", advice="See https://hpc.example.edu/gpus")
    for hour in range(6):
        for user, second in ("ada", "0%"), ("ben", "80%"):
            times = {"start": epoch(hour), "end": epoch(hour + 1)}
            story.start(gpu=["90%", second, second], cpu="4", user=user, name="<sweep>", **times)
    story.run("12h")
    assert story.sent == ["09:00"]
    assert story.relay.recipients == ["ada@example.edu"]
    (mail,) = story.relay.mails
    assert mail["Subject"].endswith("28 Dec to Mon 4 Jan: 12 GPU-hours on GPUs that did no work")
    assert "Job 1 (<sweep>), the worst of 6 like it" in mail.body()
    assert "left 2 of 3 GPUs idle for 1 h; 12 GPU-hours unused in all" in mail.body()
    assert "Next time ask for:  1 GPU\n" in mail.body()
    assert "(&lt;sweep&gt;)" in mail.body("html")
    assert 'href="https://hpc.example.edu/gpus"' in mail.body("html")


def test_a_job_that_ends_just_before_the_digest_is_in_it(story):
    story.site.configure(metrics=story.site.settings["metrics"] | {"lag": "20m"})
    digest(story)
    story.start(cpu="1", end=epoch(9))
    story.run("11h")
    assert story.sent == ["09:30"]
    assert "held 72 CPU-hours" in story.relay.mails[0].words


def test_digests_missed_while_the_daemon_was_down_go_once(story):
    digest(story)
    ran(story, *(sacct(week + 1, 168 * week, 168 * week + 1 + week) for week in range(3)))
    story.run("1h")
    story.now = epoch(2 * 168 + 30)
    for _ in range(2):
        story.restart()
        story.run("1h")
    (mail,) = story.relay.mails
    assert "Mon 11 Jan to Mon 18 Jan held 12 CPU-hours" in mail.words


def test_a_new_digest_waits_for_its_next_time(story):
    digest(story)
    ran(story, sacct(1))
    story.now = epoch(10)
    story.run("2h")
    assert story.sent == []


def test_a_digest_outlasts_a_relay_that_is_down_and_a_restart(story):
    digest(story)
    ran(story, sacct(1))
    story.relay.stop()
    monday(story)
    story.restart()
    story.relay.start()
    story.run("2h")
    assert story.sent == ["10:00"]
    assert "used 1 of 4 cores for 1 h" in story.relay.mails[0].body()


def test_a_digest_keeps_to_the_sending_hours(story):
    digest(story)
    story.mail_settings(hours="12:00-17:00")
    ran(story, sacct(1))
    story.run("14h")
    assert story.sent == ["12:00"]


def test_no_job_is_held_against_its_owner_twice(story):
    digest(story, at="09:00", over="3d")
    ran(story, *(sacct(day + 1, 24 * day, 24 * day + 1) for day in range(7)))
    for day in range(7):
        story.now = epoch(24 * day + 8.5)
        story.run("1h")
    assert story.sent == ["09:00", "81:00", "153:00"]


def test_weeks_meet_exactly_when_summer_time_begins(story):
    story.site.configure(timezone="Europe/Oslo")
    digest(story, at="mon 10:00")
    ran(story, sacct(1, 168 * 11, 168 * 11 + 1), sacct(2, 168 * 12, 168 * 12 + 1))
    monday(story, 11)
    monday(story, 12)
    assert story.sent == [f"{168 * 11 + 9}:00", f"{168 * 12 + 8}:00"]


def test_a_repeat_offenders_sponsor_is_copied_until_a_good_week(story):
    (story.site.folder / "sponsors").write_text("physics: pi@example.edu\nart: other@example.edu")
    story.mail_settings(sponsors="sponsors")
    digest(story, steps=[{"mail": "owner"}, {"mail": ["owner", "sponsor"]}])
    ran(story, *(sacct(week + 1, 168 * week, 168 * week + 2) for week in (0, 1, 3)))
    ran(story, sacct(9, 168, 169, Account="art"))
    for week in range(4):
        story.restart()
        monday(story, week)
    assert story.mail_times() == ["09:00", "177:00", "513:00"]
    assert story.mail_times("pi") == ["177:00"]
    assert story.mail_times("other") == ["177:00"]
    for mail in story.relay.mails[1:4]:
        assert "in 2 periods in a row" in mail.words


def test_top_and_share_keep_small_users_out(story):
    sizes = {"ada": 100, "ben": 60, "chen": 30, "dara": 10}
    jobs = (sacct(cpus, User=user, AllocTRES=f"cpu={cpus}") for user, cpus in sizes.items())
    ran(story, *jobs, sacct(1, Partition="other", AllocTRES="cpu=9000"))
    match = {"partition": "main"}
    digest(story, ["cpu.util < 50%", "cpu_share >= 15%"], top=2, match=match)
    users = story.site.dry_run(epoch(5))["digests"]["waste"]["users"]
    assert [each["reason"] for each in users[2:]] == [
        "not among the top 2",
        "cpu_share >= 15%: is 5%",
    ]
    monday(story)
    assert sorted(story.relay.recipients) == ["ada@example.edu", "ben@example.edu"]


@pytest.mark.parametrize(
    ("when", "verdict"),
    [
        ("cpu.util < 50%", "unknown"),
        ("idle_cpu_hours >= 3", "low"),
        ("idle_cpu_hours >= 4", "unknown"),
        ("idle_cpu_hours < 4", "unknown"),
        ("gpu.util < 50%", "ok"),
        ("mem.util < 50% or jobs == 2", "low"),
        (["mem.util < 50%", "jobs > 2"], "ok"),
    ],
)
def test_unmeasured_hours_accuse_nobody(story, when, verdict):
    ran(story, sacct(1), sacct(2, TotalCPU="00:00:00"))
    digest(story, when)
    (found,) = story.site.dry_run(epoch(5))["digests"]["waste"]["users"]
    assert found["verdict"] == verdict


def test_exceptions_and_snoozes_hold_for_digests_too(story):
    exceptions = [{"account": "cryoem"}, {"user": "ben", "first": "2h"}]
    exceptions += [{"user": "chen", "until": "2027-01-04T01:00"}]
    story.site.configure(defaults={"except": exceptions})
    digest(story, "idle_cpu_hours >= 5")
    users = [sacct(job, 0, 3, User=user) for job, user in enumerate(("ben", "chen", "dara"), 2)]
    ran(story, sacct(1, 0, 3, Account="cryoem"), *users)
    snooze_at(story, 0, "--for", "3650d", user="dara")
    monday(story)
    assert story.relay.recipients == ["chen@example.edu"]
    assert "held 8 CPU-hours" in story.relay.mails[0].words


def test_an_admins_snooze_that_has_lapsed_still_covers_its_time(story):
    digest(story)
    ran(story, sacct(1, 0, 5), sacct(2, 0, 5, User="ben"))
    with freeze_time("2027-01-04 00:00"):
        for user, length in ("ada", "2h"), ("ben", "6h"):
            story.site.run("snooze", "--user", user, "--for", length, "--reason", "x")
    (previewed,) = story.site.dry_run(epoch(7))["digests"]["waste"]["mails"]
    monday(story)
    (mail,) = story.relay.mails
    assert "held 12 CPU-hours" in mail.words
    assert previewed["to"] == story.relay.recipients == ["ada@example.edu"]


@pytest.mark.parametrize(
    ("commands", "held"),
    [
        ({6: "--for 7d"}, 20),
        ({3: "--for 7d"}, 12),
        ({1: "--for 3h", 3: "--for 7d"}, 4),
        ({1: "--for 1h", 4: "--for 7d"}, 12),
        ({1: "--for 7d", 2: "--for 1h"}, 12),
        ({1: "--for 7d", 3: "--lift"}, 12),
        ({1: "--for 7d", 2: "--lift", 6: "--for 7d"}, 16),
        ({6: "--for 7d", 7: "--lift"}, 20),
    ],
    ids=str,
)
def test_an_admins_snooze_counts_from_when_it_was_made(story, commands, held):
    digest(story)
    ran(story, sacct(1, 0, 5))
    for hour, options in commands.items():
        snooze_at(story, hour, *options.split())
        story.now = epoch(hour)
        story.run("1m")
    story.restart()
    monday(story)
    assert f"held {held} CPU-hours" in story.relay.mails[0].words


def test_a_lifted_snooze_whose_beginning_is_not_known_covers_all_before_the_lift(story):
    digest(story)
    ran(story, sacct(1, 0, 5))
    with State(story.site.config.state, "orion", write=True) as state:
        state.snooze(Snooze("user", "ada", epoch(3), "", "root", epoch(3)))
        state.commit()
    monday(story)
    assert "held 8 CPU-hours" in story.relay.mails[0].words


def busy_job_ends_in_an_outage(story, source, when):
    """Ada has an idle job of 2 h, and a busy one of 34 h. The source fails from 07:30 on."""
    story.site.rule("max(gpu.util) < 1% over 4h")
    digest(story, when)
    story.now = epoch(5)
    story.start(gpu="0%", end=epoch(7))
    story.start(gpu="95%", start=epoch(-26), end=epoch(8))
    story.run("150m")
    story.down.add(source)


@pytest.mark.parametrize("source", ["influx", "slurm"])
def test_a_digest_waits_for_a_job_that_ended_while_a_source_was_down(story, source):
    busy_job_ends_in_an_outage(story, source, "idle_gpu_hours >= 1")
    story.run("2h")
    story.down.clear()
    story.run("1h")
    assert story.mail_times() == ["09:30"]
    (mail,) = [it for it in story.relay.mails if "ada@example.edu" in it.to]
    assert "of 36 GPU-hours unused" in mail["Subject"]
    assert "no data on 34" not in mail.words


@pytest.mark.parametrize("restart", [False, True])
def test_a_job_is_unmeasured_in_a_digest_if_the_store_stays_down(story, restart):
    busy_job_ends_in_an_outage(story, "influx", "idle_gpu_hours >= 1")
    story.run("1h")
    if restart:
        story.restart()
        story.now = epoch(13)
    story.run("2h")
    (mail,) = [it for it in story.relay.mails if "ada@example.edu" in it.to]
    assert "2 of 36 GPU-hours unused" in mail["Subject"]
    assert "no data on 34 of those hours" in mail.words


def test_an_owners_snooze_is_taken_off_days_later(story):
    story.site.rule("max(gpu.util) < 1% over 9h", snooze="3h")
    digest(story, "idle_gpu_hours >= 1", at="thu 09:00")
    story.start(gpu="0%", comment="alerter:snooze=3h", end=epoch(5))
    story.run("6h")
    story.now = epoch(80)
    story.restart()
    story.run("2h")
    assert "held 2 GPU-hours, of which 2 went unused" in story.relay.mails[0].words


def test_an_outage_that_tripped_the_breaker_is_nobodys_waste(story):
    story.site.rule("max(gpu.util) < 1% over 1h")
    digest(story, "gpu.util < 70%", at="thu 09:00")
    for number in range(12):
        story.start(gpu="90% for 2h, 0% for 3h, 90%", user=f"user{number}", end=epoch(7))
    story.start(gpu="10%", user="ben", end=epoch(7))
    story.run("8h")
    story.now = epoch(80)
    story.restart()
    story.run("2h")
    assert story.relay.recipients == ["ops@example.edu", "ben@example.edu"]


def test_exempt_time_does_not_make_a_time_limit_look_excessive(story):
    ran(story, sacct(1, 0, 5, Timelimit="10:00:00"))
    digest(story, "time.util < 40%", **{"except": {"user": "ada", "first": "4h"}})
    (found,) = story.site.dry_run(epoch(6))["digests"]["waste"]["users"]
    assert found["reason"] == "time.util < 40%: is 50%"


def test_a_site_in_shadow_gets_no_digest(story):
    story.site.configure(defaults={"shadow": True})
    digest(story)
    ran(story, sacct(1))
    monday(story)
    assert story.sent == []
    assert "waste (shadow) is next due" in story.site.run("dry-run", "--at", story.now).out


def gpus_at(*percents):
    node = {"gpu_utilization": dict(enumerate(percents))}
    packed = gzip.compress(json.dumps({"nodes": {"n1": node}}).encode())
    return {"AdminComment": f"JS1:{base64.b64encode(packed).decode()}"}


@pytest.mark.parametrize(
    ("when", "columns", "request_"),
    [
        ("cpu.util < 90%", {}, "1 core"),
        ("cpu.util < 90%", {"TotalCPU": "02:00:00"}, ""),  # its peak is not known
        ("cpu.util < 90%", {"TotalCPU": "00:00:01"}, ""),  # it never got to work
        ("mem.util < 90%", {}, "2 GB of memory"),
        ("mem.util < 90%", {"State": "FAILED"}, ""),
        ("mem.util < 90%", {"NodeList": "n[1-2]"}, ""),
        ("time.util < 90%", {"Timelimit": "1-00:00:00"}, "a time limit of 1 h 30 min"),
        ("gpu.util < 90%", gpus_at(0), "no GPU, or check that the program finds it"),
        ("gpu.util < 90%", gpus_at(20, 20), ""),
    ],
)
def test_a_request_is_suggested_only_where_the_data_supports_it(story, when, columns, request_):
    ran(story, sacct(1, **columns), sacct("1.batch", MaxRSS="1G"))
    digest(story, when)
    (mail,) = story.site.dry_run(epoch(5))["digests"]["waste"]["mails"]
    assert mail["text"].partition("ask for:  ")[2].partition("\n")[0] == request_


def test_a_job_that_failed_early_is_no_excess_time_limit(story):
    limit = {"Timelimit": "1-00:00:00"}
    ran(story, sacct(1, State="FAILED", **limit), sacct(2, 0, 0.1, **limit))
    digest(story, "time.util < 90%")
    monday(story)
    assert story.sent == []


def test_two_digests_at_one_time_share_a_mail(story):
    both = {"cpu": {"when": LOW_CPU}, "time": {"when": "time.util < 50%"}}
    story.site.configure(digests={name: it | {"at": "mon 09:00"} for name, it in both.items()})
    ran(story, sacct(1, Timelimit="1-00:00:00"))
    monday(story)
    (mail,) = story.relay.mails
    assert "Digest cpu:" in mail.body()
    assert "Digest time:" in mail.body()


def test_a_dry_run_and_a_replay_show_the_mail_that_the_daemon_sends(story):
    digest(story)
    ran(story, sacct(7, -30, -29))
    story.start(cpu="1", end=epoch(2))
    story.run("9h")
    (previewed,) = story.site.dry_run(story.now)["mails"]
    story.run("1h")
    options = "--since", epoch(0), "--until", story.now, "--json"
    replayed = story.site.run("dry-run", *options).json
    assert replayed["digests"]["waste"] == {"shadow": False, "due": 1, "users": {"ada": 1}}
    (mail,) = story.relay.mails
    assert "held 20 CPU-hours" in mail.words
    assert previewed["text"].split() == replayed["mails"][0]["text"].split() == mail.body().split()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"when": "gpu_hour >= 5"}, 'Did you mean "gpu_hours"?'),
        ({"when": "mean(gpu.util) < 5% over 7d"}, "write one like gpu.util < 25%"),
        ({"when": "gpu.util < 0.25"}, "needs a unit"),
        ({"at": "monday"}, "needs a time of day"),
        ({"tops": 3}, 'Did you mean "top"?'),
        ({"over": "400d"}, "at most 366 d"),
        ({"steps": {"mail": "sponsor"}}, 'set "sponsors" under "mail"'),
        ({"steps": {"times": 2, "mail": "owner"}}, '"times" is 1 in the first step'),
    ],
)
def test_a_mistake_in_a_digest_is_named(site, settings, message):
    site.configure(digests={"waste": {"at": "mon 09:00", "when": "jobs > 1"} | settings})
    result = site.run("check")
    assert result.status == 2, result.err
    assert message in result.err, result.err


@pytest.mark.parametrize(
    ("expect", "status", "words"),
    [
        ("{at: 9h, digest: waste, user: ada}", 0, "1 passed"),
        ("[]", 1, "9 h, digest waste, user ada, mail owner"),
        ("{at: 9h, digest: waste, user: ben}", 1, "user ben"),
        ("{at: 9h, digest: wast}", 2, 'Did you mean "waste"?'),
    ],
)
def test_a_rule_test_runs_on_until_the_digest(story, expect, status, words):
    digest(story)
    job = "{user: ada, cpus: 8, use: {cpu.util: 10% for 1h}}"
    (path := story.site.folder / "t.yaml").write_text(
        f"tests: {{name: t, jobs: {job}, expect: {expect}}}"
    )
    result = story.site.run("test", path)
    assert result.status == status, result
    assert words in result.out + result.err, result


def test_the_demo_leaves_a_history_a_digest_and_a_log_with_waiting_jobs(site):
    assert site.run("demo", site.folder / "demo").status == 0
    site.path = site.folder / "demo" / "rules.yaml"
    found = site.run("report", "--json", "--since", "7d").json
    assert found["users"][0]["user"] == "ada"
    assert found["users"][0]["idle_gpu_hours"] > 300
    assert any(rule["recovered"] for rule in found["rules"])
    mails = [path.read_text() for path in (site.folder / "demo" / "mail").iterdir()]
    assert sum("Digest wasted-gpus" in mail for mail in mails) == 2
    events = site.run("log", "--json", "--mail").json["events"]
    assert any("waiting for GPUs like these" in (event["text"] or "") for event in events)
    would_cancel = [event for event in events if event["what"] == "would cancel"]
    assert would_cancel
    assert all(event["waiting_jobs"] for event in would_cancel)


def test_the_page_shows_each_recipe_as_it_is_tested():
    page = (ROOT / "docs" / "guide" / "digests.md").read_text()
    tests = list(ROOT.glob("docs/cookbook/digest-*.test.yaml"))
    assert len(tests) == page.count("([test](../cookbook/digest-") > 0
    for test in tests:
        rules = test.with_name(test.name.replace(".test", "")).read_text().partition("\n\n")[2]
        assert f"{test.name}))\n\n```yaml\n{rules}```" in page


@pytest.mark.parametrize(
    ("when", "use", "found"),
    [
        ("gpu", {"gpu": "0% for 30m, no data"}, "held 1 GPU for 4 h, and used 0% of the 0.5 GPU-"),
        ("gpu", {"gpu": ["0%", *3 * ["no data"]]}, "4 GPUs for 4 h, and used 0% of the 4 GPU-"),
        ("gpu", {"gpu": [*31 * ["0%"], "no data"]}, "left 31 of 32 GPUs idle for 4 h"),
        ("gpu", {"gpu": [*15 * ["0% for 232m, no data"], "90%"]}, "left 15 of 16 GPUs idle"),
        ("gpu", {"gpu": "0% for 1h, 60% for 2m, 0%"}, "used 1 GPU at 0.5% for 4 h"),
        ("cpu", {"cpu": ["2", "no data"], "nodes": 2}, "and used 25% of the 32 CPU-hours that"),
        ("mem_gb", {"mem": "1GB for 1h, no data"}, "of 64 GB in the measured 1 h of its 4 h"),
    ],
)
def test_a_job_is_called_idle_only_where_and_while_it_was_seen_idle(story, when, use, found):
    digest(story, f"idle_{when}_hours >= 0.1")
    story.now = epoch(4)
    story.start(**use, end=epoch(8))
    story.run("330m")
    assert found in story.relay.mails[0].words


def test_no_request_leaves_out_a_gpu_that_was_not_measured(story):
    digest(story, "idle_gpu_hours >= 1")
    story.now = epoch(4)
    story.start(gpu=["90%", "no data", *30 * ["0%"]], end=epoch(8))
    story.run("330m")
    assert "ask for: 2 GPUs" in story.relay.mails[0].words


@pytest.mark.parametrize(
    ("when", "percents", "listed"),
    [
        ("gpu_hours >= 1", [85, 85, 85, 85], False),
        ("gpu_hours >= 1", [40, 40, 40, 40], True),
        ("gpu_hours >= 1", [100, 100, 100, 0], True),
        ("idle_gpu_hours >= 1", [70, 70, 70, 70], False),
        ("gpu.util < 25%", [40], False),
        ("gpu.util < 80%", [70], True),
        ("zero_gpu_hours >= 1", [100, 100, 100, 0], True),
    ],
)
def test_a_job_that_worked_well_is_not_listed(story, when, percents, listed):
    ran(story, sacct(1, **gpus_at(0)), sacct(2, JobName="other", **gpus_at(*percents)))
    digest(story, when)
    (mail,) = story.site.dry_run(epoch(5))["digests"]["waste"]["mails"]
    assert "Job 1 (run)" in mail["text"]
    assert ("Job 2 (other)" in mail["text"]) == listed


@pytest.mark.parametrize(
    ("at", "days", "in_a_row"),
    [
        ("mon 09:00", [0, 14], False),
        ("09:00", [0, 15], False),
        ("09:00", [0, 9], True),
        ("mon 09:00", [0, 7], True),
    ],
)
def test_a_period_that_was_never_judged_ends_the_periods_in_a_row(story, at, days, in_a_row):
    digest(story, at=at, steps=[{"mail": "owner"}, {"mail": ["owner", "admins"]}])
    ran(story, *(sacct(day + 1, 24 * day, 24 * day + 1) for day in days))
    for day in days:
        story.restart()
        story.now = epoch(24 * day + (9 if day else 8))
        story.run("2h")
    mail = story.relay.mails[-1]
    assert len(story.mail_times()) == 2
    assert ("in 2 periods in a row" in mail.words) == in_a_row == ("ops@example.edu" in mail.to)
