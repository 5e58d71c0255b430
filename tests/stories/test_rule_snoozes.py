"""`snooze --rule` excuses one rule, and not all."""

import pytest

from tests.stories.test_release import command
from tests.support.accounting import epoch

RULES = {
    "idle-gpu": {"when": "max(gpu.util) < 1% over 30m"},
    "idle-cpu": {"when": "mean(cpu.util) < 10% over 30m"},
}
SNOOZE = "snooze", "--user", "ada", "--for", "1d", "--reason", "ticket 7"


@pytest.fixture(autouse=True)
def two_rules(story):
    story.site.configure(every="15m", rules=RULES)


def test_only_that_rule_is_muted_until_it_is_lifted(story):
    story.start(gpu="0%", cpu="0")
    assert "for the rule idle-gpu." in command(story, *SNOOZE, "--rule", "idle-gpu").out
    story.run("45m")
    explained = command(story, "explain", "1", "--json").json
    assert [notice["rule"] for notice in explained["notices"]] == ["idle-cpu"]
    reasons = {verdict["rule"]: verdict["reason"] for verdict in explained["verdicts"]}
    assert reasons["idle-gpu"] == "snoozed by an admin, for this rule only: user ada (ticket 7)"
    assert "user ada, only under idle-gpu" in command(story, "snooze").out
    assert "add --rule idle-gpu" in story.site.run("snooze", "--user", "ada", "--lift").err
    command(story, "snooze", "--user", "ada", "--rule", "idle-gpu", "--lift")
    story.run("15m")
    assert story.mail_times() == ["00:30", "00:45"]


def test_it_stands_beside_a_snooze_of_all_rules(story):
    command(story, *SNOOZE)
    command(story, *SNOOZE, "--rule", "idle-gpu")
    assert "still in force" in command(story, "snooze", "--user", "ada", "--lift").out
    listed = command(story, "snooze").out
    assert "idle-gpu" in listed
    assert len(listed.splitlines()) == 2


def test_it_excuses_nothing_in_a_digest(story):
    story.site.configure(
        rules={"idle-gpu": RULES["idle-gpu"]},
        digests={"waste": {"at": "mon 01:30", "when": "zero_gpu_hours >= 0.5"}},
    )
    command(story, *SNOOZE, "--rule", "idle-gpu")
    story.start(gpu="0%", end=epoch(1))
    story.run("2h")
    assert story.mail_times() == ["01:30"]


def test_the_page_names_the_snooze(pages):
    pages.story.start(gpu="0%")
    command(pages.story, *SNOOZE, "--rule", "idle")
    pages.run("45m")
    assert "An admin has paused this rule for it" in pages.words("/jobs/1")


@pytest.mark.parametrize(
    ("name", "error"), [("idle-gpus", 'Did you mean "idle-gpu"?'), ("", "unknown rule")]
)
def test_an_unknown_rule_is_refused(story, name, error):
    result = story.site.run(*SNOOZE, "--rule", name)
    assert result.status == 2
    assert error in result.err
