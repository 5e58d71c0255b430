"""A site's own commands, and steps that are only for some causes."""

import json

import pytest

from tests.support.hook import Hook

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 30m"
RUN = {"after": "15m", "run": ["./act", "{job}", "--user={user}"]}
STOPPED, PAUSES = (
    "90% for 20m, 0%",
    "90% for 10m, 0% for 25m, 90% for 10m, 0% for 25m, 90% for 10m, 0%",
)


class Program:
    def __init__(self, folder):
        self.path, self.calls_file, self.input = folder / "act", folder / "calls", folder / "input"
        self.calls_file.touch()
        self.ends_with("true")

    def ends_with(self, command):
        self.path.write_text(
            f'#!/bin/sh\necho "$@" >>{self.calls_file}\ncat >{self.input}\n{command}\n'
        )
        self.path.chmod(0o755)

    @property
    def calls(self):
        return self.calls_file.read_text().splitlines()


@pytest.fixture
def act(story):
    story.site.configure(allow_run=True, allow_cancel=True)
    story.site.rule(IDLE, steps=[{"mail": "owner"}, RUN], snooze="2h")
    return Program(story.site.folder)


def logged(story):
    events = story.site.run("log", "--since", "2000-01-01", "--json").json["events"]
    return [event["what"] for event in sorted(events, key=lambda event: event["at"])]


def test_a_command_starts_once_after_its_warning_with_the_notice_on_its_input(story, act):
    story.start(gpu="0% for 50m, 90% for 5m, 0%", label="70_2", array="70", name="$(reboot)")
    story.run("45m")
    assert (
        "automatic action on the job, at the earliest on Mon 4 Jan 00:45"
        in story.relay.mails[0].words
    )
    assert act.calls == []
    story.restart()
    story.run("75m")
    assert act.calls == ["70_2 --user=ada"]
    assert json.loads(act.input.read_text())["jobs"][0]["id"] == "1"
    assert logged(story).count("ran") == 1


@pytest.mark.parametrize(
    "hindrance", ["switch", "shadow", "leader", "relay", "refusal", "work", "store"]
)
def test_what_stands_in_the_way_of_a_command(story, act, hindrance):
    story.site.configure(allow_run=hindrance != "switch")
    story.site.rule(IDLE, steps=[{"mail": "owner"}, RUN], shadow=hindrance == "shadow")
    story.start(
        gpu="0%",
        leader=hindrance == "leader",
        user="not a name" if hindrance == "refusal" else "ada",
    )
    if hindrance == "relay":
        story.relay.stop()
    story.run("45m")
    if hindrance == "work":  # The points come late, so only the review sees them.
        story.measure("1", "gpu.util", "0% for 32m, 90% for 2m, 0%")
    if hindrance == "store":
        story.down.add("influx")
    story.run("15m")
    assert act.calls == []
    if hindrance in ("switch", "shadow", "leader"):
        assert logged(story)[-1] == "would run"
        assert not any("automatic action" in mail.words for mail in story.relay.mails)


def test_a_sites_template_that_lacks_the_commands_time_is_not_used(story, act):
    (folder := story.site.folder / "words").mkdir()
    (folder / "notice.txt").write_text("Idle. {{ entries[0].cancel_at }}")
    assert "action_at" not in story.site.run("check").err
    story.mail_settings(templates="words")
    assert "notice.txt: a warning must name the time of its action" in story.site.run("check").err
    story.start(gpu="0%")
    story.run("35m")
    assert "action on the job, at the earliest on Mon 4 Jan 00:45" in story.relay.mails[0].words


def test_the_jobs_that_a_long_mail_only_counts_are_warned_too(story, act):
    story.site.configure(every="30m")
    for _ in range(49):
        story.start(gpu="0%")
    story.run("1h")
    rest = story.relay.mails[0].words.partition("more jobs like these.")[2]
    assert "An automatic action may follow from Mon 4 Jan 00:45 UTC." in rest


def test_the_log_has_the_commands_time_and_who_heard_of_the_cancel(story, act):
    story.site.rule(IDLE, steps=[{"mail": "owner"}, RUN, {"cancel": True, "mail": "admins"}])
    story.start(gpu="0%")
    story.run("55m")
    warning, _, cancel = story.site.run("log", "--json").json["events"]
    assert warning["action_at"] == "2027-01-04T00:45:00+00:00"
    assert cancel["recipients"] == ["ada@example.edu", "ops@example.edu"]
    story_of_job = story.site.run("log", "--job", "1").out
    assert "Announced:  a command from 2027-01-04 00:45 UTC" in story_of_job
    assert "Sent to:    ada@example.edu, ops@example.edu" in story_of_job


def test_the_log_keeps_the_warning_that_the_owner_got_and_not_an_earlier_copy(story, act):
    story.site.rule(IDLE, steps=[{"mail": ["owner", "admins"]}, RUN])
    story.start(gpu="0%")
    story.relay.answers["ada@example.edu"] = "451 later"
    story.run("35m")
    story.relay.answers.clear()
    story.run("5m")
    (warning,) = story.site.run("log", "--json", "--mail").json["events"]
    assert "Mon 4 Jan 00:50 UTC" in warning["text"]


def test_the_hourly_cap_leaves_the_rest_for_later(story, act):
    story.site.configure(runs_per_hour=2)
    for _ in range(3):
        story.start(gpu="0%")
    story.run("105m")
    assert len(act.calls) == 2
    story.run("5m")
    assert len(act.calls) == 3


@pytest.mark.parametrize(
    ("ending", "words"),
    [("echo broken >&2; exit 3", "status 3: broken"), ("sleep 60", "within 1 s")],
)
def test_admins_hear_of_a_failed_command_and_the_ladder_goes_on(story, act, ending, words):
    act.ends_with(ending)
    story.site.configure(run_timeout="1s")
    story.site.rule(IDLE, steps=[{"mail": "owner"}, RUN, {"after": "10m", "cancel": True}])
    story.start(gpu="0%")
    story.run("70m")
    assert len(act.calls) == 1
    assert words in story.relay.mails[1].words
    assert logged(story) == ["mailed", "run failed", "cancelled"]
    assert story.cancelled == [("00:55", "1")]


def test_a_replay_starts_nothing(story, act):
    story.start(gpu="0%")
    story.site.configure(allow_run=False)
    story.run("1h")
    story.site.configure(allow_run=True)
    result = story.site.run("dry-run", "--since", story.now - 3600, "--until", story.now, "--json")
    assert result.json["rules"]["idle"]["flagged"] == ["1"]
    assert act.calls == []


def test_only_the_named_causes_are_cancelled_or_threatened(story, act):
    cancel = {"after": "15m", "cancel": True, "causes": ["Never_Started", "stopped"]}
    story.site.rule(IDLE, steps=[{"mail": "owner"}, cancel])
    story.start(gpu=STOPPED)
    story.start(gpu=PAUSES, user="ben")
    story.run("150m")
    assert story.cancelled == [("01:05", "1")]
    (to_ben,) = (mail for mail in story.relay.mails if mail.to == ["ben@example.edu"])
    assert "cancel" not in to_ben.words.replace("scancel", "")


def test_a_step_for_other_causes_is_left_out_and_the_next_is_taken(story, act):
    steps = [
        {"mail": "admins", "causes": "stopped"},
        {"mail": "owner"},
        RUN | {"causes": "stopped"},
    ]
    story.site.rule(IDLE, steps=steps)
    story.start(gpu="0%")
    story.run("70m")
    assert story.mail_times("ops") == []
    assert story.mail_times() == ["00:35"]
    assert "automatic action" not in story.relay.mails[0].words
    assert act.calls == []


def test_a_command_for_other_causes_does_not_hold_up_the_cancel(story, act):
    cancel = {"after": "10m", "cancel": True}
    story.site.rule(IDLE, steps=[{"mail": "owner"}, RUN | {"causes": "stopped"}, cancel])
    story.start(gpu="0%")
    story.run("1h")
    assert act.calls == []
    assert story.cancelled == [("00:55", "1")]


def test_a_warning_names_no_later_time_than_another_rules_command_can_start(story, act):
    slow = {"when": IDLE, "steps": [{"mail": "owner"}, {"after": "40m", "run": ["./act", "slow"]}]}
    quick = {"when": "max(gpu.util) < 1% over 40m", "steps": [{"mail": "owner"}, RUN]}
    story.site.configure(rules={"slow": slow, "quick": quick})
    story.start(gpu="0%")
    story.run("70m")
    assert "action on the job, at the earliest on Mon 4 Jan 00:55" in story.relay.mails[0].words
    assert act.calls == ["1 --user=ada"]
    story.run("5m")
    assert act.calls == ["1 --user=ada", "slow"]


@pytest.mark.parametrize(
    ("earlier", "action", "what"),
    [("admins", RUN, "would run"), ("owner", {"after": "15m", "cancel": True}, "would cancel")],
)
def test_an_action_in_the_place_of_a_mail_is_recorded_once(story, act, earlier, action, what):
    story.site.configure(allow_run=False, allow_cancel=False)
    story.site.rule(IDLE, steps=[{"mail": "owner"}, {"mail": earlier}], repeat="20m")
    story.start(gpu="0%")
    story.run("40m")
    story.site.rule(IDLE, steps=[{"mail": "owner"}, action], repeat="20m")
    story.restart()
    story.run("50m")
    assert logged(story).count(what) == 1


def test_a_digests_command_that_waits_is_not_started_once_it_has_left_the_rules(story, act):
    steps = [{"mail": "owner"}, {"run": ["./act", "{user}"]}]
    digest = {"at": ["01:00", "02:00"], "over": "1h", "when": "gpu.util < 5%", "steps": steps}
    story.site.configure(rules={}, digests={"hourly": digest}, runs_per_hour=1, every="15m")
    for _ in range(2):
        for user in "ada", "ben":
            story.start(gpu="0%", end=story.now + 1800, user=user)
        story.run("1h")
    story.run("45m")
    assert len(act.calls) == 1
    story.site.configure(digests={"hourly": digest | {"shadow": True}})
    story.restart()
    story.run("1h")
    assert len(act.calls) == 1


@pytest.mark.parametrize("reached", [True, False])
def test_a_digests_command_needs_a_mail_that_was_accepted_in_an_earlier_period(story, act, reached):
    steps = [{"mail": "owner"}, {"notify": "tickets", "run": ["./act", "{user}"]}]
    digest = {"at": ["01:00", "02:00"], "over": "1h", "when": "gpu.util < 5%", "steps": steps}
    with Hook() as hook:
        story.site.configure(
            rules={}, digests={"hourly": digest}, channels={"tickets": {"webhook": hook.url}}
        )
        if not reached:
            story.relay.stop()
        for _ in range(2):
            story.start(gpu="0%", end=story.now + 1800)
            story.run("1h")
        story.run("20m")
    assert act.calls == (["ada"] if reached else [])
    assert [post["kind"] for post in hook.posts] == ["digest"]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([{"run": ["/bin/true"]}], "a command needs a warning first"),
        ([{"notify": "job"}, {"cancel": True}], "a cancel needs a warning first"),
        ([{"mail": "owner"}, {"run": "scancel {job}"}], "write a list"),
        ([{"mail": "owner"}, {"run": ["echo", "{name}"]}], "not {name}"),
        ([{"mail": "owner"}, {"run": ["echo", {"job": None}]}], "in quotes"),
        ([{"mail": "owner", "causes": "stoped"}], 'Did you mean "stopped"'),
    ],
)
def test_a_mistake_in_a_step_is_named(site, steps, words):
    site.rule(IDLE, steps=steps)
    result = site.run("check")
    assert result.status == 2
    assert words in result.err
