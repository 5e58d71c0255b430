"""What sponsors are told by digests. The story's clock begins on Monday 4 January 2027."""

import shutil
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from alerter.core.schedule import Appointment
from tests.support.accounting import epoch, load, sacct
from tests.support.servers import ROOT

pytestmark = pytest.mark.slow

FEBRUARY = 28 * 24  # hours after the story begins
MONTHLY = {"by": "account", "at": "1st 09:00", "over": "month", "when": "cpu_hours >= 1"}
WEEKLY = {"at": "mon 09:00", "when": ["cpu_hours >= 4", "cpu.util < 50%"]}
SPONSORS = "chem: curie@example.edu\nphysics: bohr@example.edu\n"


def digest(story, settings, sponsors=SPONSORS, **more):
    (story.site.folder / "sponsors").write_text(sponsors)
    story.mail_settings(sponsors="sponsors")
    story.site.configure(every="30m", digests={"groups": settings | more})


def ran(story, *jobs):
    assert load(story.site, *jobs, header=True).status == 0


def morning(story, midnight=0):
    story.now = epoch(midnight + 8)
    story.restart()
    story.run("2h")


def mail_to(story, name):
    (mail,) = [each for each in story.relay.mails if f"{name}@example.edu" in each.to]
    return mail


def in_two_accounts(story, physics_used="01:00:00"):
    chem = sacct(1, 0, 3, Account="chem", JobName="titrate")
    ran(story, chem, sacct(2, 0, 2, JobName="collide", TotalCPU=physics_used))


def use_the_releases_templates(story):
    shutil.copytree(ROOT / "tests/data/release-1/templates", story.site.folder / "templates")


@pytest.mark.parametrize("old_templates", [False, True])
def test_a_sponsor_gets_one_mail_with_the_month_the_members_and_the_jobs(story, old_templates):
    digest(story, MONTHLY)
    if old_templates:
        use_the_releases_templates(story)
    december = sacct(1, -800, -790, TotalCPU="20:00:00")
    ben = sacct(3, 0, 1, User="ben", TotalCPU="04:00:00")
    chem, february = sacct(4, Account="chem", JobName="titrate"), sacct(5, FEBRUARY, FEBRUARY + 1)
    ran(story, december, sacct(2, 0, 4, JobName="<b>"), ben, chem, february)
    morning(story, FEBRUARY)
    assert sorted(story.relay.recipients) == ["bohr@example.edu", "curie@example.edu"]
    mail = mail_to(story, "bohr")
    assert mail["Subject"] == "[orion] Account physics, January 2027: 15 of 20 CPU-hours unused"
    assert "CPU use was 25%, down from 50% in December 2026." in mail.words
    assert "Jobs 2 1 CPU-hours 20 40 unused 15 20 use 25% 50%" in mail.words
    assert "ada 1 16 15 6% ben 1 4 0 100%" in mail.words
    assert "ada: job 2 (<b>)" in mail.words
    assert "(&lt;b&gt;)" in mail.body("html")
    assert "titrate" not in mail.words
    assert "notice" not in mail.words


def test_a_month_is_told_once_though_the_digest_is_due_each_week(story):
    digest(story, MONTHLY, at="mon 09:00")
    ran(story, sacct(1), sacct(2, FEBRUARY, FEBRUARY + 1))
    for week in 0, 1, 4:
        morning(story, FEBRUARY + 168 * week)
    january, february = story.relay.mails
    assert "January 2027" in january["Subject"]
    assert "February 2027" in february["Subject"]
    assert "(2 periods in a row)" in february.words


def test_months_meet_at_local_midnight_when_the_clocks_change(story):
    story.site.configure(timezone="Europe/Oslo")
    digest(story, MONTHLY)
    found = story.site.dry_run("2027-04-01T09:00")["digests"]["groups"]
    assert found["since"] == "2027-03-01T00:00:00+01:00"
    assert found["until"] == "2027-04-01T00:00:00+02:00"
    assert found["next"] == "2027-05-01T09:00:00+02:00"


@pytest.mark.parametrize(
    ("text", "now", "latest"),
    [
        ("1st 09:00", "2027-02-01 08:59", "2027-01-01 09:00"),
        ("31st 09:00", "2027-03-30 12:00", "2027-02-28 09:00"),
        ("30th 9am", "2028-03-01 00:00", "2028-02-29 09:00"),
        ("Last 24:00", "2027-01-31 23:59", "2027-01-01 00:00"),
        ("1st, 15th 09:00", "2027-01-20 00:00", "2027-01-15 09:00"),
        ("28th 02:30", "2027-03-28 12:00", "2027-03-28 03:30"),  # The clocks skip 02:30.
        ("last 02:30", "2027-10-31 12:00", "2027-10-31 02:30"),  # They show it twice.
    ],
)
def test_a_monthly_time_falls_due_in_every_month(text, now, latest):
    zone = ZoneInfo("Europe/Oslo")
    now, latest = (datetime.fromisoformat(each).replace(tzinfo=zone) for each in (now, latest))
    assert Appointment.parse(text).latest(now.timestamp(), zone) == latest.timestamp()


def test_the_admins_summary_can_be_monthly(story):
    story.mail_settings(summary="1st 09:00")
    for midnight in 0, FEBRUARY, FEBRUARY + 24:
        morning(story, midnight)
    assert story.mail_times("ops") == [f"{FEBRUARY + 9}:00"]


@pytest.mark.parametrize(
    ("earlier", "words"),
    [
        ([], "We have no records of the period before."),
        ([sacct(1, -200, -199)], "Our records of the period before begin on 26 December"),
        ([sacct(1, -810, -809, Account="chem")], "Jobs 1 0 CPU-hours 4 0 unused 3 0 use 25% -"),
        ([sacct(1, -810, -809, TotalCPU="00:00:00")], "unused 3 no data no data 0 4"),
    ],
)
def test_the_period_before_is_shown_only_as_far_as_it_is_known(story, earlier, words):
    digest(story, MONTHLY)
    ran(story, *earlier, sacct(2))
    morning(story, FEBRUARY)
    assert words in mail_to(story, "bohr").words
    assert "up from" not in mail_to(story, "bohr").words


def test_a_large_account_lists_its_first_members_and_adds_up_the_rest(story):
    digest(story, MONTHLY)
    ran(story, *(sacct(job, User=f"user{job:02}") for job in range(1, 31)))
    morning(story, FEBRUARY)
    assert "user24 1 4 3 25% 6 others 6 24 18 25%" in mail_to(story, "bohr").words


def test_large_busy_jobs_do_not_keep_an_idle_one_off_the_list(story):
    digest(story, MONTHLY)
    busy = (sacct(job, 0, 20, JobName=job, TotalCPU="3-04:00:00") for job in range(1, 7))
    ran(story, *busy, sacct(9))
    morning(story, FEBRUARY)
    assert "ada: job 9 (run)" in mail_to(story, "bohr").words


def test_each_sponsor_of_an_account_gets_its_mail_and_admins_hear_of_one_with_none(story):
    digest(story, MONTHLY, "chem: curie@example.edu, bohr@example.edu\nphysics: bohr@example.edu")
    ran(story, sacct(1), sacct(2, Account="chem"), sacct(3, Account="art"), sacct(4, Account=""))
    morning(story, FEBRUARY)
    story.run("30m")
    chem, physics, alert = story.relay.mails
    assert chem.to == ["curie@example.edu", "bohr@example.edu"]
    assert physics.to == ["bohr@example.edu"]
    assert "the sponsor of art: no address is known" in alert.words
    assert alert.words.count("the sponsor of") == 1


def test_admins_get_a_mail_for_each_account(story):
    digest(story, MONTHLY, steps={"mail": "admins"})
    in_two_accounts(story)
    morning(story, FEBRUARY)
    assert [mail["Subject"].split()[2] for mail in story.relay.mails] == ["chem,", "physics,"]


def test_a_job_has_the_cause_that_its_notice_named_in_the_daemon_and_in_a_replay(story):
    digest(story, WEEKLY, by="account", when="gpu_hours >= 1")
    story.site.rule("max(gpu.util) < 1% over 1h on any gpu")
    story.start(gpu=["90%", "0%"], cpu="4", account="physics", end=epoch(3))
    story.start(gpu="20%", cpu="4", account="physics", user="ben", end=epoch(3))
    story.run("10h")
    mail = mail_to(story, "bohr")
    adas, _, bens = mail.words.partition("ben: job 2")
    assert "Our notice found that it held more GPUs than it used." in adas
    assert "used 1 GPU at 20%" in bens
    assert "Our notice" not in bens
    options = "--since", epoch(0), "--until", story.now, "--json"
    replayed = story.site.run("dry-run", *options).json
    assert replayed["digests"]["groups"]["accounts"] == {"physics": 1}
    assert replayed["mails"][-1]["text"].split() == mail.body().split()


def test_a_dry_run_lists_accounts(story):
    digest(story, MONTHLY)
    in_two_accounts(story)
    out = story.site.run("dry-run", "--at", epoch(FEBRUARY + 1), "--mail").out
    assert "2 accounts (2 low, 0 ok, 0 unknown), 2 mails" in out
    assert "To: curie@example.edu" in out


@pytest.mark.parametrize(("account", "status"), [("chem", 0), ("physics", 1)])
def test_a_rule_test_can_expect_an_account(story, account, status):
    digest(story, MONTHLY)
    job = "{account: chem, cpus: 8, use: {cpu.util: 10% for 1h}}"
    expect = f"{{at: 24d9h, digest: groups, account: {account}, mail: sponsor}}"
    path = story.site.folder / "t.yaml"
    path.write_text(f"tests: {{name: t, jobs: {job}, expect: {expect}}}")
    assert story.site.run("test", path).status == status


@pytest.mark.parametrize("old_templates", [False, True])
def test_in_a_digest_by_user_a_sponsor_sees_only_that_accounts_jobs(story, old_templates):
    digest(story, WEEKLY, steps={"mail": ["owner", "sponsor", "admins"]})
    if old_templates:
        use_the_releases_templates(story)
    in_two_accounts(story)
    morning(story)
    assert mail_to(story, "ada").to == ["ada@example.edu", "ops@example.edu"]
    assert "held 20 CPU-hours" in mail_to(story, "ada").words
    chem, physics = mail_to(story, "curie"), mail_to(story, "bohr")
    assert chem["Subject"].endswith("11 of 12 CPU-hours unused in account chem")
    assert "and ran under account physics held 8 CPU-hours" in physics.words
    for part in "plain", "html":
        assert "collide" not in chem.body(part)
        assert "titrate" not in physics.body(part)
    assert "is 20" not in chem.words


@pytest.mark.parametrize("used", ["05:00:00", "00:00:00"], ids=["busy", "unmeasured"])
def test_a_sponsor_is_not_told_of_a_user_who_wasted_only_elsewhere(story, used):
    digest(story, WEEKLY, steps={"mail": "sponsor"}, coverage="50%")
    in_two_accounts(story, used)
    morning(story)
    assert story.relay.recipients == ["curie@example.edu"]


def test_a_user_with_one_account_shares_a_mail_with_its_sponsor(story):
    digest(story, WEEKLY, steps={"mail": ["owner", "sponsor"]})
    ran(story, sacct(1))
    morning(story)
    (mail,) = story.relay.mails
    assert mail.to == ["ada@example.edu", "bohr@example.edu"]


def test_a_copy_for_an_account_with_no_sponsor_troubles_nobody(story):
    digest(story, WEEKLY, "chem: curie@example.edu", steps={"mail": ["owner", "sponsor"]})
    in_two_accounts(story)
    assert len(story.site.dry_run(epoch(5))["digests"]["groups"]["mails"]) == 2
    morning(story)
    story.run("30m")
    assert story.relay.recipients == ["ada@example.edu", "curie@example.edu"]


@pytest.mark.parametrize("by", ["user", "account"])
@pytest.mark.parametrize(
    ("prices", "words"),
    [
        ({"gpu_hour": {"a100": 2}}, "At our prices, 4 unused GPU-hours cost 8.00 USD."),
        ({"gpu_hour": 2, "cpu_hour": 0.5}, "GPU-hours and 16 unused CPU-hours cost 16.00 USD."),
        ({"gpu_hour": {"h100": 2}, "cpu_hour": 1}, "prices, 16 unused CPU-hours cost 16.00 USD."),
    ],
)
def test_idle_hours_that_have_a_price_have_a_cost(story, by, prices, words):
    story.site.configure(prices={"currency": "USD"} | prices)
    digest(story, WEEKLY, by=by, when="gpu_hours >= 1")
    story.now = epoch(4)
    story.start(gpu="0%", cpu="4", account="physics", end=epoch(8))
    story.run("330m")
    (mail,) = story.relay.mails
    assert words in mail.words
    assert words in mail.body("html")
    assert "kWh" not in mail.words


@pytest.mark.parametrize(
    ("others", "words"),
    [(0, "The GPUs drew 2 kWh."), (1, "drew 2 kWh in the 4 GPU-hours in which power was measured")],
)
def test_energy_is_given_for_the_hours_in_which_power_was_measured(story, others, words):
    digest(story, WEEKLY, by="account", when="gpu_hours >= 1")
    story.now = epoch(4)
    story.start(gpu="50%", more={"gpu.power": "500W"}, account="physics", end=epoch(8))
    for _ in range(others):
        story.start(gpu="50%", account="physics", end=epoch(8))
    story.run("330m")
    assert words in mail_to(story, "bohr").words
    assert "cost" not in mail_to(story, "bohr").words


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "acount"}, 'Did you mean "account"?'),
        ({"at": "1st"}, "needs a time of day: write one like 1st 09:00"),
        ({"at": "32nd 09:00"}, "write 1st to 31st, or last"),
        ({"at": "1st mon 09:00"}, "is not a monthly time"),
        ({"at": "1st-5th 09:00"}, "is not a monthly time"),
        ({"over": "30d"}, 'write "over: month"'),
        ({"over": "3 months"}, "write month, or a duration like 90d"),
        ({"steps": {"mail": ["owner", "sponsor"]}}, 'an account has no "owner"'),
        ({}, 'set "sponsors" under "mail"'),
    ],
)
def test_a_mistake_in_a_monthly_digest_is_named(site, settings, message):
    site.configure(digests={"groups": MONTHLY | settings})
    result = site.run("check")
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("jobs", "note"),
    [
        ([sacct(1, 500, 501)], "Those of this period begin on 24 January, so its totals may be"),
        ([sacct(1, -100, 501)], "Those of this period begin on 24 January"),
        ([sacct(1, -900, -200), sacct(2)], "the period before begin on 26 December"),
        ([sacct(1, 500, 501), sacct(2, -70, -69, Account="chem")], "the period before. Member"),
    ],
)
def test_a_history_that_begins_late_is_not_passed_off_as_a_whole_month(story, jobs, note):
    digest(story, MONTHLY)
    ran(story, *jobs)
    morning(story, FEBRUARY)
    assert note in mail_to(story, "bohr").words


def test_a_mail_about_gpus_shows_whose_cpu_hours_went_unused(story):
    digest(story, WEEKLY, by="account", when="gpu_hours >= 1")
    story.now = epoch(4)
    story.start(gpu="100%", cpu="8", account="physics", end=epoch(8))
    story.start(cpu="1", account="physics", user="ben", end=epoch(8))
    story.run("330m")
    assert "Unused CPU-hours ada 1 4 0 100% 0 ben 1 0 0 - 28" in mail_to(story, "bohr").words
