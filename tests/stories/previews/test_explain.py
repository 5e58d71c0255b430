"""Why was I mailed, and why was nobody?"""

import pytest

STEPS = [{"mail": "owner"}, {"after": "2h", "cancel": True}]


@pytest.fixture(autouse=True)
def rules(story):
    story.site.configure(
        allow_cancel=True,
        rules={
            "idle": {"when": "max(gpu.util) < 1% over 30m on any gpu", "steps": STEPS},
            "cpus": {
                "when": "mean(cpu.util) < 50% over 30m",
                "except": {"user": "ada", "reason": "ticket 7"},
            },
            "elsewhere": {"when": "cpus > 1", "match": {"partition": "long"}},
        },
    )


def explain(story, job, *words):
    return story.site.run("explain", job, "--at", story.now, *words)


@pytest.mark.parametrize("name", ["1", "70_2"])
def test_a_running_job(story, name):
    story.start(gpu=["90%", "0% for 40m, no data for 3m, 0%"], cpu="1", label="70_2", array="70")
    story.run("1h")
    words = " ".join(explain(story, name).out.split())
    for part in (
        f"gpu.util n1-0 GPU 0 {'█' * 40} 90% 90%",
        "▁·",
        "measured 0% to 90%, holds on 1 of 2 GPUs, 95% of samples",
        "it is cancelled on Mon 4 Jan 02:30 UTC or later",
        "cpus: exempt (the site has made an exception: user ada (ticket 7))",
        'elsewhere: does not apply, as the job is outside its "match"',
        "00:30 UTC idle: mailed ada@example.edu because max(gpu.util) < 1%",
    ):
        assert part in words
    result = explain(story, name, "--json").json
    assert result["job"]["nodes"][0]["gpus"] == [0, 1]
    assert [(each["rule"], each["verdict"]) for each in result["verdicts"]] == [
        ("idle", "low"),
        ("cpus", "exempt"),
    ]


def test_an_ended_job_is_shown_as_at_its_end(story):
    story.start(gpu="0%", label="80+1")
    story.run("4h")
    result = explain(story, "80+1", "--json").json
    assert result["job"]["end"][11:16] == "02:35"
    assert result["verdicts"][0]["verdict"] == "low"
    assert [notice["what"] for notice in result["notices"]] == ["mailed", "cancelled"]


def test_an_ended_job_leads_with_what_was_recorded(story):
    story.start(gpu="0%", end=story.now + 3600)
    story.run("70m")
    recorded, todays = explain(story, "1").out.split("Today's rules, applied to its last moment")
    assert "idle: mailed ada@example.edu" in recorded
    assert "idle: low" in todays
    assert "may have expired" not in recorded
    story.measure("1", "gpu.util", "no data")
    assert "They may have expired." in explain(story, "1").out


def test_a_young_job_is_told_when_it_will_be_judged(story):
    story.start(gpu="0%")
    story.start(gpu="0%", time_limit=1200)
    story.run("10m")
    assert "Next: nothing until Mon 4 Jan 00:30 UTC, when this rule can" in explain(story, "1").out
    assert "reaches its time limit before this rule can judge it" in explain(story, "2").out


def test_a_step_that_waits_says_for_what(story):
    story.mail_settings(hours="09:00-17:00")
    story.start(gpu="0%")
    story.run("1h")
    assert "a step is due, but it is outside the sending hours" in explain(story, "1").out


def test_an_unknown_job_is_refused(story):
    story.start(label="70_2", array="70")
    result = explain(story, "70")
    assert result.status == 2
    assert "name a task, like 70_2" in result.err
