"""What the rules freed, what counts as a recovery, and the jobs of each cause."""

import pytest
from pytest import approx

from tests.support.accounting import epoch

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 30m"
LIMIT = {"time_limit": 10 * 3600}


def reported(story, *options):
    return story.site.run("report", "--json", *options).json


def test_a_job_frees_its_hours_once_under_the_rule_that_acted(story):
    steps = [{"mail": "owner"}, {"after": "30m", "cancel": True}]
    rules = {
        "cancels": {"when": IDLE, "steps": steps, "match": {"user": "ada"}},
        "early": {"when": IDLE},
        "late": {"when": "max(gpu.util) < 1% over 45m"},
        "trial": {"when": IDLE, "shadow": True},
    }
    story.site.configure(allow_cancel=True, rules=rules)
    story.start(gpu=["0%", "0%"], **LIMIT)
    story.start(gpu="0%", user="ben", end=epoch(1), **LIMIT)
    story.run("80m")
    found = reported(story)
    freed = {it["rule"]: it["freed_gpu_hours_at_most"] for it in found["rules"]}
    assert freed == {"cancels": 18, "early": 0, "late": 9, "trial": 0}
    assert [it["cancelled"] for it in found["rules"]] == [1, 0, 0, 0]
    assert [it["other_rule"] for it in found["rules"]] == [0, 2, 1, 2]
    assert found["freed"]["gpu_hours_at_most"] == 27
    assert found["freed"]["jobs"] == 2
    assert reported(story, "--user", "ben")["freed"]["gpu_hours_at_most"] == 9
    assert "Freed in all: at most 27 GPU-hours" in story.site.run("report").out


@pytest.mark.parametrize(
    ("use", "end", "outcome"),
    [
        ("0% for 40m, 90%", None, "recovered"),
        ("0% for 40m, 90% for 50m, 0%", epoch(2.5), "recovered"),
        ("0% for 40m, 5% for 2m, 0%", None, "running"),
        ("0% for 40m, 5% for 2m, 0%", epoch(2.5), "stayed_idle"),
        ("0% for 40m, 5% for 2m, 0% for 40m, 5% for 2m, 0%", epoch(2.5), "stayed_idle"),
        ("0% for 40m, 5% for 2m, no data", None, "running"),
        ("0% for 40m, 5% for 2m, 0%", epoch(1), "unclear"),
    ],
)
def test_a_job_has_recovered_only_once_its_work_outlasts_the_window(story, use, end, outcome):
    story.site.rule(IDLE)
    story.start(gpu=use, end=end)
    story.run("160m")
    [effect] = reported(story)["rules"]
    assert effect[outcome] == 1


@pytest.mark.parametrize(
    ("use", "recovered"), [("0% for 40m, 90%", 1), ("0% for 40m, 5% for 2m, 0%", 0)]
)
def test_a_recovery_from_before_the_upgrade_stands_unless_a_mail_followed(story, use, recovered):
    story.site.rule(IDLE, repeat="1h")
    story.start(gpu=use)
    story.run("2h")
    with story._cycle.state.transaction() as database:
        assert database.execute("DELETE FROM recoveries").rowcount == 1
    assert reported(story)["rules"][0]["recovered"] == recovered


def three_causes(story):
    rules = {"idle": {"when": f"{IDLE} on any gpu"}, "trial": {"when": IDLE, "shadow": True}}
    story.site.configure(rules=rules)
    story.start(gpu=["90%", "0%", "0%", "0%"], cpu="4", end=epoch(1.5))
    story.start(gpu="90% for 30m, 0%", cpu="4 for 30m, 0", user="ben")
    story.start(gpu="0% for 1h, 90%", cpu="0 for 1h, 4", user="cara")
    story.run("125m")


def assert_three_causes(causes):
    assert [it["cause"] for it in causes] == ["too-many-gpus", "stopped", "never-started"]
    assert [it["jobs"] for it in causes] == [1, 1, 1]
    assert [it["idle_gpu_hours"] for it in causes] == approx([4.5, 1.5, 1], abs=0.1)


def test_a_report_counts_each_job_under_its_cause(story):
    three_causes(story)
    assert_three_causes(reported(story)["causes"])
    assert [it["cause"] for it in reported(story, "--user", "ben")["causes"]] == ["stopped"]
    assert "too-many-gpus 1 4.5 0" in " ".join(story.site.run("report").out.split())
    assert "too-many-gpus,1,4.5," in story.site.run("report", "--by", "cause", "--csv").out


def test_a_replay_counts_the_same_causes(story):
    three_causes(story)
    replay = "dry-run", "--since", epoch(0), "--until", epoch(2)
    assert_three_causes(story.site.run(*replay, "--json").json["causes"])
    assert "too-many-gpus 1 4.5 0" in " ".join(story.site.run(*replay).out.split())


def test_time_without_data_is_no_causes_idle_time(story):
    story.site.rule(IDLE)
    story.start(gpu="0% for 1h, no data", cpu="0")
    story.run("2h")
    assert reported(story)["causes"][0]["idle_gpu_hours"] == 1


@pytest.mark.parametrize("down", ["daemon", "slurm"])
@pytest.mark.parametrize(("back", "outcome"), [(12, "unclear"), (1, "ended_soon")])
def test_a_job_that_ended_while_nobody_watched_frees_nothing(story, down, back, outcome):
    story.site.rule(IDLE)
    story.start(gpu="0%", end=epoch(0.75 * back + 0.1), **LIMIT)
    story.run("45m")
    if down == "slurm":
        story.down.add("slurm")
        story.run("10m")
        story.down.clear()
    else:
        story.restart()
    story.now = epoch(back)
    story.run("10m")
    found = reported(story)
    assert found["rules"][0][outcome] == 1
    assert found["freed"]["jobs"] == (outcome == "ended_soon")


@pytest.mark.parametrize(
    ("use", "outcome"),
    [
        ("0% for 40m, no data", "unclear"),
        ("0% for 40m, no data for 2h, 0%", "unclear"),
        ("0% for 40m, no data for 20m, 0%", "stayed_idle"),
    ],
)
def test_a_job_without_data_did_not_stay_idle(story, use, outcome):
    story.site.rule(IDLE)
    story.start(gpu=use, end=epoch(4))
    story.run("250m")
    assert reported(story)["rules"][0][outcome] == 1
    assert "Freed in all: nothing." in story.site.run("report").out


def test_a_cancel_frees_its_hours_before_the_jobs_last_samples_are_in(story):
    story.site.configure(allow_cancel=True, metrics=story.site.settings["metrics"] | {"lag": "10m"})
    story.site.rule(IDLE, steps=[{"mail": "owner"}, {"after": "30m", "cancel": True}])
    story.start(gpu="0%", **LIMIT)
    while not story.cancelled and story.now < epoch(3):
        story.run("5m")
    found = reported(story)
    assert found["total"]["jobs"] == 0
    assert found["freed"]["gpu_hours_at_most"] == approx(8.6, abs=0.2)
