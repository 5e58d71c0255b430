"""`tune` tells what a replay of each candidate would, and what acting on it would have cost."""

import random

import pytest

from alerter.core.units import HOUR
from alerter.preview.tune.grid import candidates_for
from tests.support.story import MONDAY

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 1h"


def run(story, *words, hours=6):
    return story.site.run(*words, "--since", MONDAY, "--until", MONDAY + hours * HOUR)


def tuned(story, **options):
    result = run(story, "tune", "idle", "--json", **options)
    assert result.status == 0, result.err
    return result.json


def current(result):
    (found,) = (it for it in result["candidates"] if it["current"])
    return found


def ran(story, monkeypatch, hours=6, **job):
    """A job that accounting knows, and that ended so many hours after it began."""
    story.start(end=story.now + hours * HOUR, **job)
    monkeypatch.setattr(story, "past", lambda *_: [it.job for it in story.jobs.values()])


def assert_agrees_with_a_replay(story, candidate, hours):
    rules = story.site.settings["rules"]
    story.site.configure(rules=rules | {"idle": rules["idle"] | {"when": candidate["when"]}})
    replayed = run(story, "dry-run", "--json", hours=hours).json["rules"]["idle"]
    assert candidate["mails"] == replayed["mails"] + replayed["shadow_notices"], candidate["when"]
    assert candidate["flagged"] == len(replayed["flagged"]), candidate["when"]
    assert candidate["went_on_to_work"] == len(replayed["went_on_to_work"]), candidate["when"]


def bursty_jobs(story, monkeypatch, chance):
    def timeline():
        levels = (chance.choice(["0%", "0%", "3%", "15%", "90%", "no data"]) for _ in range(10))
        return ", ".join(f"{level} for {chance.randint(5, 130)}m" for level in levels)

    for number in range(6):
        gpus = [timeline() for _ in range(1 + number % 2)]
        user, hours = f"u{number % 3}", chance.randint(5, 9)
        ran(story, monkeypatch, hours, gpu=gpus, cpu=timeline().replace("%", ""), user=user)


LADDER = [
    {"mail": "owner"},
    {"after": "25m", "mail": "admins", "when": "elapsed >= 3h"},
    {"after": "30m", "cancel": True},
]
BY_CAUSE = [
    {"notify": "job"},
    {"after": "10m", "mail": "owner"},
    {"after": "20m", "run": ["/bin/true"]},
    {"after": "20m", "cancel": True, "causes": ["never-started"]},
]
SITES = {
    "causes": ({"steps": BY_CAUSE, "repeat": "1h"}, {}, True),
    "reminders": ({"repeat": ["1h", "2h"]}, {"at_most_every": "45m"}, False),
    "sending hours": ({"steps": LADDER}, {"hours": ["00:00-02:00", "04:00-23:00"]}, False),
    "cancels": ({"steps": LADDER, "except": {"user": "u0", "first": "2h"}}, {}, True),
    "shadow": ({"shadow": True, "repeat": "1h", "unless": "other"}, {}, False),
    "unless": ({"unless": "other", "repeat": "90m"}, {}, False),
}


@pytest.mark.parametrize("name", SITES)
def test_each_candidate_agrees_with_its_own_replay(story, monkeypatch, name):
    settings, mail, acts = SITES[name]
    chance = random.Random(name)
    rules = {"idle": {"when": "mean(gpu.util) < 5% over 30m on any gpu", **settings}}
    if "unless" in settings:
        rules["other"] = {"when": "max(cpu.cores) < 1 over 40m"}
    story.site.configure(every="10m", rules=rules, allow_cancel=acts, allow_run=acts)
    story.mail_settings(**mail)
    bursty_jobs(story, monkeypatch, chance)
    result = tuned(story, hours=8)
    assert len(result["candidates"]) == 20
    assert current(result)["flagged"] > 0
    for candidate in [current(result), *chance.sample(result["candidates"], 3)]:
        assert_agrees_with_a_replay(story, candidate, 8)


def test_the_current_rule_agrees_where_other_rules_hold_its_mails(story, monkeypatch):
    other = {"when": "max(cpu.cores) < 1 over 10m", "repeat": "1h"}
    story.site.configure(rules={"idle": {"when": "max(gpu.util) < 5% over 20m"}, "other": other})
    story.mail_settings(at_most_every="2h")
    bursty_jobs(story, monkeypatch, random.Random(1))
    assert_agrees_with_a_replay(story, current(tuned(story, hours=8)), 8)


def test_the_breaker_holds_every_candidate(story, monkeypatch):
    story.site.configure(breaker={"users": 3})
    story.site.rule(IDLE)
    for number in range(4):
        ran(story, monkeypatch, gpu="90% for 1h, 0% for 3h, 90%", user=f"u{number}")
    assert {it["flagged"] for it in tuned(story)["candidates"]} == {0}


def test_the_review_objects_for_every_candidate(story, monkeypatch):
    story.site.rule(IDLE)
    metrics = story.site.settings["metrics"]
    power = {"measurement": "gpu.power", "field": "value", "job_tag": "job", "unit": "W"}
    story.site.configure(metrics=metrics | {"series": {"gpu.power": power}})
    ran(story, monkeypatch, 2, gpu="0%", more={"gpu.power": "400W"})
    ran(story, monkeypatch, 2, gpu="0%", more={"gpu.power": "50W"})
    assert max(it["flagged"] for it in tuned(story, hours=2)["candidates"]) == 1


def test_hours_are_split_at_the_first_notice(story, monkeypatch):
    story.site.rule(IDLE)
    ran(story, monkeypatch, gpu=["100% for 1h, 0% for 3h, 50%"] * 2, cpu="8 for 1h, 0 for 3h, 2")
    ran(story, monkeypatch, gpu="100% for 2h, 0%", cpu="8 for 2h, 0")
    found = current(tuned(story))
    assert found["flagged"] == 2
    assert found["went_on_to_work"] == 1
    assert found["freed_gpu_hours"] == 2 * (2 + 1) + 3
    assert found["lost_gpu_hours"] == 2
    assert found["redone_gpu_hours"] == 2
    assert found["freed_cpu_hours"] == 8 * 2 + 6 * 2 + 8 * 3
    assert found["lost_cpu_hours"] == 4
    assert found["redone_cpu_hours"] == 8


def test_a_gap_is_neither_idle_nor_work(story, monkeypatch):
    story.site.rule(IDLE)
    ran(story, monkeypatch, gpu="0% for 2h, no data for 3h, 0%")
    found = current(tuned(story))
    assert found["freed_gpu_hours"] == 2
    assert found["lost_gpu_hours"] == 0
    assert found["freed_cpu_hours"] == 0


def test_hours_reach_to_the_real_end_of_a_job(story, monkeypatch):
    story.site.rule(IDLE)
    story.now -= 400 * 24 * HOUR
    ran(story, monkeypatch, gpu="0% for 5h, 100%")
    period = "--since", story.now, "--until", story.now + 2 * HOUR
    found = current(story.site.run("tune", "idle", "--json", *period).json)
    assert found["freed_gpu_hours"] == 4
    assert found["lost_gpu_hours"] == 1


@pytest.fixture
def pauses_and_dead_jobs(story, monkeypatch):
    story.site.configure(every="15m", breaker={"enabled": False})
    story.site.rule(IDLE)
    for number in range(10):
        ran(story, monkeypatch, 8, gpu="100% for 1h, 0% for 90m, 100%", user=f"u{number}")
        ran(story, monkeypatch, 8, gpu="0%", user=f"u{number % 4}")


def test_it_recommends_the_window_that_outlasts_the_pauses(story, pauses_and_dead_jobs):
    result = tuned(story, hours=8)
    assert result["recommended"] == "max(gpu.util) < 1% over 2h"
    assert result["uncertainty"]["score"][0] < 60 < result["uncertainty"]["score"][1]
    assert result["uncertainty"]["beats_current"] == 1
    assert result["uncertainty"]["users"] == 4
    assert {it["cause"]: it["flagged"] for it in result["causes"]} == {"never-started": 10}


def test_the_terminal_has_the_trade_the_causes_and_a_line_to_paste(story, pauses_and_dead_jobs):
    lines = [" ".join(line.split()) for line in run(story, "tune", "IDLE", hours=8).out.split("\n")]
    assert "1h 1% 14 20 10 75 55 10 -55 current" in lines
    assert f"1h 1% {'o' * 2}{'x' * 16} | {'#' * 21} current" in lines
    assert "never-started 10 0 60 0 0 60" in lines
    assert "when: max(gpu.util) < 1% over 2h" in lines


def test_too_few_cases_get_no_recommendation(story, monkeypatch):
    story.site.rule(IDLE)
    ran(story, monkeypatch, 2, gpu="0%")
    assert tuned(story, hours=2)["recommended"] is None
    assert "No recommendation: too few cases" in run(story, "tune", "idle", hours=2).out


def test_nothing_is_recommended_where_acting_destroys_more_than_it_frees(story, monkeypatch):
    story.site.configure(every="15m")
    story.site.rule(IDLE)
    for _ in range(10):
        ran(story, monkeypatch, gpu="0% for 90m, 100%")
    result = tuned(story)
    assert result["recommended"] is None
    assert "do not cancel" in result["why_none"]


@pytest.mark.parametrize(
    ("when", "count", "one"),
    [
        ("max(gpu.util) == 0% over 1h on all gpus", 5, "max(gpu.util) == 0% over 8h on all gpus"),
        ("last(gpu.util) < 10%", 4, "last(gpu.util) < 5%"),
        ("mean(cpu.util) < 60% over 10d", 20, "mean(cpu.util) < 45% over 30h"),
        (
            "p95(gpu.mem) <= 1GB over 45m on 25% of gpus",
            20,
            "p95(gpu.mem) <= 512MB over 22m30s on 25% of gpus",
        ),
        (
            ["elapsed >= 1h", "max(gpu.util) < 1% over job"],
            4,
            "[elapsed >= 1h, max(gpu.util) < 2% over job]",
        ),
        (
            ["max(gpu.mem) < 8GB over 6h", "gpus > 4 or mean(gpu.util) < 30% over 6h"],
            20,
            "[max(gpu.mem) < 8GB over 6h, gpus > 4 or mean(gpu.util) < 15% over 3h]",
        ),
    ],
)
def test_the_grid_varies_what_the_condition_has(story, when, count, one):
    story.site.rule(when)
    config = story.site.config
    texts = [it.text for it in candidates_for(config, config.policy.rules["idle"])]
    assert len(set(texts)) == count
    assert one in texts
    written = story.site.path.read_text()
    start = written.index('"rules"')
    story.site.path.write_text(f"{written[:start]}rules: {{idle: {{when: {texts[-1]}}}}}}}")
    assert story.site.run("check").status == 0


def test_a_rule_over_the_whole_job_is_tuned_by_its_threshold(story, monkeypatch):
    story.site.rule(["elapsed >= 1h", "mean(cpu.util) < 10% over job"])
    ran(story, monkeypatch, 2, cpu="1")
    result = tuned(story, hours=2)
    assert result["resource"] == "cpu"
    assert [it["freed_cpu_hours"] for it in result["candidates"]] == [0, 0, 7, 7]


@pytest.mark.parametrize(
    ("name", "when", "words"),
    [
        ("idel", IDLE, 'no rule is named "idel". Did you mean "idle"?'),
        ("idle", "gpus > 4", "nothing to tune"),
        ("idle", "mean(gpu.util) > 90% over 1h", "no upper bound"),
        ("idle", "last(gpu.util) == 0%", "no fixed window, and its threshold is 0"),
    ],
)
def test_what_cannot_be_tuned_is_refused(story, name, when, words):
    story.site.rule(when)
    result = run(story, "tune", name)
    assert result.status == 2
    assert words in result.err


@pytest.mark.parametrize("down", ["influx", "slurm"])
def test_a_source_that_fails_leaves_no_table(story, monkeypatch, down):
    story.site.rule(IDLE)
    ran(story, monkeypatch, gpu="0%")
    story.down.add(down)
    result = run(story, "tune", "idle")
    assert result.status == 1
    assert result.out == ""
