"""A replay tells what the daemon would have done."""

import random
from datetime import datetime

import pytest

from alerter.state.state import State
from tests.support.story import MONDAY

pytestmark = pytest.mark.slow

RULES = {
    "any": {
        "when": "max(gpu.util) < 1% over 20m on any gpu",
        "repeat": ["1h", "2h"],
        "snooze": "1h",
    },
    "ladder": {
        "when": "mean(gpu.util) < 20% over 40m",
        "steps": [
            {"mail": "owner"},
            {"after": "25m", "mail": ["owner", "admins"]},
            {"after": "30m", "cancel": True},
        ],
    },
    "never": {"when": ["elapsed >= 1h", "max(cpu.util) < 30% over job"], "unless": "any"},
    "trial": {"when": "p50(cpu.util) < 30% over 30m", "shadow": True},
}


def timeline(chance, levels):
    stretches = (f"{chance.choice(levels)} for {chance.randint(3, 110)}m" for _ in range(12))
    return ", ".join(stretches)


def replayed(story, *words):
    result = story.site.run("dry-run", "--since", MONDAY, "--until", story.now - 1, *words)
    assert result.status == 0, result.err
    return result


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
def test_a_replay_and_a_daemon_with_restarts_give_the_same_notices(story, seed):
    chance = random.Random(seed)
    story.site.configure(rules=RULES, allow_cancel=bool(seed % 2), cancels_per_hour=2)
    story.site.configure(metrics=story.site.settings["metrics"] | {"lag": f"{seed * 100}s"})
    story.mail_settings(
        at_most_every=chance.choice(["0s", "30m"]),
        hours=["00:00-03:00", "04:00-23:00"] if seed == 2 else [],
    )
    for _ in range(9):
        for _ in range(chance.randint(1, 3)):
            story.start(
                gpu=[
                    timeline(chance, ["0%", "0%", "0%", "60%", "no data"])
                    for _ in range(chance.randint(0, 2))
                ],
                cpu=timeline(chance, ["0", "1", "1", "7", "no data"]),
                user=chance.choice(["ada", "ben", "cy"]),
                start=story.now + chance.randint(1, 900),
                end=story.now + 300 * chance.randint(6, 80),
            )
        story.run(f"{5 * chance.randint(4, 16)}m")
        change = chance.choice([{"comment": "alerter:snooze=40m"}, {"resumed": story.now - 60}])
        story.change(chance.choice(list(story.jobs)), **change)
        story.restart()
        if chance.random() < 0.4:
            (story.site.folder / "alerter.db.cache").unlink()

    result = replayed(story, "--json").json
    predicted = [
        (f"{datetime.fromisoformat(mail['at']):%H:%M}", sorted(mail["to"]), mail["subject"])
        for mail in result["mails"]
    ]
    sent = [
        (time, sorted(mail.to), mail["Subject"])
        for time, mail in zip(story.sent, story.relay.mails, strict=True)
    ]
    assert len(sent) > 5
    assert sorted(predicted) == sorted(sent)
    with State(story.site.config.state, "orion") as state:
        sql = "SELECT count(*) FROM events WHERE cluster=? AND what LIKE ?"
        counts = [state.select(sql, what)[0][0] for what in ("shadow", "%cancel%")]
    assert counts == [result["rules"]["trial"]["shadow_notices"], len(result["cancels"])]


def test_a_replay_counts_mails_cancels_idle_hours_and_false_alarms(story):
    story.site.rule(
        "max(gpu.util) < 1% over 1h on any gpu",
        steps=[{"mail": "owner"}, {"after": "2h", "cancel": True}],
    )
    story.start(gpu=["0%", "0%", "90%"])
    story.start(gpu="0% for 115m, 90%", user="ben")
    story.now += 5 * 3600
    result = replayed(story, "--json").json
    assert result["users"] == {"ada": 1, "ben": 1}
    assert result["days"] == {"2027-01-04": 2}
    assert result["rules"]["idle"]["flagged"] == ["1", "2"]
    assert result["rules"]["idle"]["went_on_to_work"] == ["2"]
    assert [(cancel["job"], cancel["at"][11:16]) for cancel in result["cancels"]] == [
        ("1", "03:00")
    ]
    assert result["idle_gpu_hours"] == 2 * 4 + 1
    assert story.relay.mails == []
    assert story.cancelled == []
    assert not story.site.config.state.exists()


def test_a_replay_names_the_owners_that_a_shadow_rule_flags(story):
    story.site.rule("mean(gpu.util) < 5% over 1h", shadow=True, repeat="30m")
    for user, gpu in ("ada", "0%"), ("ben", "0%"), ("ben", "0%"), ("cy", "90%"):
        story.start(user=user, gpu=gpu)
    story.now += 3 * 3600
    out = " ".join(replayed(story).out.split())
    assert "0 mails would have gone out" in out
    assert out.endswith("USER JOBS FLAGGED IN SHADOW ben 2 ada 1")


def test_against_names_who_is_newly_mailed_and_who_no_longer_is(story):
    story.site.rule("mean(cpu.util) < 5% over 1h")
    old = story.site.path.with_name("old.yaml")
    old.write_text(story.site.path.read_text())
    story.site.rule("mean(gpu.util) < 5% over 1h")
    for user, cpu, gpu in ("ada", "0", "90%"), ("ben", "8", "0%"), ("cy", "0", "0%"):
        story.start(user=user, cpu=cpu, gpu=gpu)
    story.now += 2 * 3600
    out = replayed(story, "--against", old).out
    assert "Newly mailed: ben\nNo longer mailed: ada\n" in out


def test_a_replay_whose_store_fails_says_so(story):
    story.site.rule("mean(gpu.util) < 5% over 1h")
    story.down = {"influx"}
    result = story.site.run("dry-run", "--since", "1d")
    assert result.status == 1
    assert "incomplete" in result.out


@pytest.mark.parametrize(
    "words",
    [["--since", "14"], ["--since", "1d", "--until", "2d"], ["--until", "1d"], ["--at", "noon"]],
)
def test_a_time_that_makes_no_sense_is_refused(story, words):
    result = story.site.run("dry-run", *words)
    assert result.status == 2
    assert words[0] in result.err
