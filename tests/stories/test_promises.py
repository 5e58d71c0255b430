"""Whatever a mail offers or foretells holds under all the rules."""

import random
import re

import pytest

from alerter.core.units import HOUR, MINUTE
from tests.support.story import MONDAY

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 30m on any gpu"


def ladder(after, when=IDLE, **settings):
    step = {"after": after, "cancel": True} | settings.pop("step", {})
    return {"when": when, "steps": [{"mail": "owner"}, step], **settings}


def first_mail(story, **job):
    story.site.configure(allow_cancel=True)
    story.start(**{"gpu": "0%"} | job)
    story.run("35m")
    return story.relay.mails[0].words


def test_a_snooze_says_what_it_does_and_until_when(story):
    story.site.rule(IDLE, snooze="3d")
    words = first_mail(story)
    assert "pause these notices for 3 d, until Thu 7 Jan 00:30 UTC or later." in words
    assert "The command replaces the job's comment." in words
    assert 'scontrol update job=1 comment="alerter:snooze=72h"' in words


@pytest.mark.parametrize(("other", "offer"), [({}, None), ({"snooze": "2h"}, "2h")])
def test_no_snooze_is_offered_that_another_rule_would_not_honour(story, other, offer):
    second = ladder("30m", "max(gpu.util) < 1% over 1h", **other)
    story.site.configure(rules={"first": ladder("3h", snooze="12h"), "second": second})
    found = re.search(r"snooze=(\w+)", first_mail(story))
    assert (found and found[1]) == offer


@pytest.mark.parametrize(
    "other", [{"match": {"user": "bob"}}, {"except": {"user": "ada"}}, {"shadow": True}]
)
def test_a_rule_that_cannot_touch_the_job_does_not_matter(story, other):
    rules = {"first": {"when": IDLE, "snooze": "3d"}, "second": ladder("30m", **other)}
    story.site.configure(rules=rules)
    words = first_mail(story)
    assert "snooze=72h" in words
    assert "we will write again tomorrow at 00:30" in words


def test_a_snooze_that_would_change_nothing_is_not_offered_but_a_person_is(story):
    story.site.rule(IDLE, snooze="12h")
    words = first_mail(story)
    assert "snooze" not in words
    assert "please reply, or write to ops@example.edu" in words


def test_no_next_mail_is_foretold_beyond_the_jobs_limit(story):
    story.site.rule(IDLE)
    assert "write again" not in first_mail(story, time_limit=6 * HOUR)


@pytest.mark.parametrize(
    "rules",
    [{"a": ladder("2h")}, {"a": {"when": IDLE}, "b": ladder("2h", "max(gpu.util) < 1% over 2h")}],
)
def test_nor_beyond_its_cancel(story, rules):
    story.site.configure(rules=rules)
    assert "write again" not in first_mail(story)


def test_a_threat_names_its_condition(story):
    step = {"when": "max(gpu.util) < 1% over 30m on all gpus"}
    story.site.configure(rules={"idle": ladder("1h", step=step)})
    words = first_mail(story, gpu=["90%", "0%"])
    assert "and if the peak GPU use is below 1% over 30 min on all GPUs, the job may be" in words


def test_the_next_tasks_of_an_array_bring_no_new_mail_until_the_repeat(story):
    story.site.rule(IDLE, repeat="3h")
    for task in range(4):
        story.start(gpu="0%", array="70", label=f"70_{task}", end=story.now + 55 * MINUTE)
        story.run("1h")
        story.restart()
    assert story.mail_times() == ["00:30", "03:30"]
    assert "scancel --state=PENDING 70" in story.relay.mails[0].words


def test_but_each_task_is_warned_before_its_cancel(story):
    story.site.configure(rules={"idle": ladder("10m")}, allow_cancel=True)
    for task in range(2):
        story.start(gpu="0%", array="70", label=f"70_{task}")
        story.run("45m")
    assert story.mail_times() == ["00:30", "00:40", "01:15", "01:25"]


def test_the_command_for_a_heterogeneous_jobs_first_component_says_what_it_ends(story):
    story.site.rule(IDLE)
    words = first_mail(story, label="80+0", leader=True)
    assert "which also ends every component of this heterogeneous job: scancel 80+0" in words


def test_every_kind_of_mail_has_its_link_in_the_plain_part(story):
    story.site.configure(rules={"idle": ladder("10m")}, web={"url": "https://hpc.example.edu"})
    story.mail_settings(summary="00:35")
    first_mail(story)
    story.run("10m")
    assert len(story.relay.mails) == 3
    assert all("https://hpc.example.edu/" in mail.words for mail in story.relay.mails)


@pytest.mark.parametrize("seed", range(12))
def test_the_times_and_offers_of_a_mail_are_what_the_daemon_then_does(story, seed):
    chance = random.Random(seed)

    def rule():
        on = chance.choice(["any gpu", "all gpus"])
        when = f"max(gpu.util) < 1% over {chance.choice([20, 40, 60])}m on {on}"
        found = (
            ladder(f"{chance.choice([30, 120])}m", when)
            if chance.random() < 0.5
            else {"when": when}
        )
        return found | {
            "snooze": chance.choice(["0s", "100m", "3h", "3h"]),
            "repeat": chance.choice(["50m", "90m"]),
        }

    rules = {f"rule{number}": rule() for number in range(1 + seed % 2)}
    story.site.configure(rules=rules, allow_cancel=True, every="10m")
    limit = chance.choice([100, 400]) * MINUTE
    job = story.start(
        gpu=[chance.choice(["0%", "90% for 30m, 0%"]), "0%"], time_limit=limit, end=MONDAY + limit
    )
    takes_the_offer, quiet_until, seen, promised = seed % 3 == 0, "", 0, []
    while story.now < MONDAY + 410 * MINUTE:
        story.run("10m")
        for time, mail in zip(story.sent[seen:], story.relay.mails[seen:], strict=True):
            assert time >= quiet_until
            earliest = re.search(r"at the earliest on Mon 4 Jan (\S+)", mail.words)
            again = re.search(r"write again today at ([0-9:]+)", mail.words)
            promised.append((earliest and earliest[1], again and again[1]))
            if takes_the_offer and (offer := re.search(r"alerter:snooze=\w+", mail.words)):
                story.change(job, comment=offer[0])
                quiet_until = re.search(r"until Mon 4 Jan (\S+)", mail.words)[1]
                promised[-1] = promised[-1][0], None
        seen = len(story.sent)
    assert promised
    for earliest, again in promised:
        assert all(time >= max(earliest or "", quiet_until) for time, _ in story.cancelled)
        assert again is None or again in story.sent
