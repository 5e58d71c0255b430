"""Posts to webhooks, to chats through Apprise, and to a job's own output."""

import time

import pytest

from tests.support.hook import SILENCE, Hook

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 30m"


@pytest.fixture
def hook(story):
    with Hook() as server:
        story.site.configure(channels={"tickets": {"webhook": server.url}})
        story.site.rule(IDLE, steps=[{"mail": "owner", "notify": "tickets"}])
        story.start(gpu="0%")
        yield server


def post_times(story, hook):
    times = []
    hook.on_post = lambda: times.append(story.clock)
    return times


def what_happened(story):
    return [
        event["what"]
        for event in story.site.run("log", "--since", "2000-01-01", "--json").json["events"]
    ]


def test_a_webhook_gets_the_notice_once_with_its_token(story, hook):
    (story.site.folder / "token").write_text("\ufeffopen-sesame\r\n")
    story.site.configure(channels={"tickets": {"webhook": hook.url, "token_file": "token"}})
    story.run("1h")
    (post,) = hook.posts
    assert hook.headers[0]["Authorization"] == "Bearer open-sesame"
    wanted = {"cluster": "orion", "kind": "notice", "rule": "idle", "user": "ada"}
    assert post.items() >= wanted.items()
    assert post["jobs"][0]["label"] == "1"
    assert post["jobs"][0]["diagnosis"]["cause"] == "never-started"
    assert "Job 1: " in post["text"]


def test_a_failed_post_is_tried_again_with_its_id_also_after_a_restart(story, hook):
    hook.answers = [(500, {}), (404, {})]
    story.run("35m")
    assert story.failures == {
        "channel tickets": "posts to channel tickets are waiting: it answered with status 500"
    }
    story.restart()
    story.run("30m")
    assert hook.posts == [hook.posts[0]] * 3
    assert story.failures == {}
    assert story.mail_times() == ["00:30"]


@pytest.mark.parametrize("wait", ["1200", "date"])
def test_retry_after_holds_the_whole_channel(story, hook, wait):
    date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 1200))
    hook.answers, times = (
        [(429, {"Retry-After": date if wait == "date" else wait})],
        post_times(story, hook),
    )
    story.start(gpu="90% for 5m, 0%", user="ben")
    story.run("1h")
    assert times == ["00:30", "00:50", "00:50"]


def test_a_silent_channel_holds_up_neither_another_nor_the_ladder(story, hook):
    with Hook() as dead:
        dead.usual = SILENCE
        hook.on_post = dead.closing.set  # The dead one lets go only once the other has its post.
        channels = {
            "dead": {"webhook": dead.url, "timeout": "1h"},
            "tickets": {"webhook": hook.url},
        }
        story.site.configure(channels=channels, allow_cancel=True)
        steps = [{"mail": "owner"}, {"notify": ["dead", "tickets"]}, {"cancel": True}]
        story.site.rule(IDLE, steps=steps)
        story.run("45m")
    assert len(hook.posts) == 1
    assert story.cancelled == [("00:40", "1")]


def test_a_post_without_an_answer_times_out_and_goes_later(story, hook):
    story.site.configure(channels={"tickets": {"webhook": hook.url, "timeout": "1s"}})
    hook.answers = [SILENCE]
    story.run("35m")
    assert "no answer" in story.failures["channel tickets"]
    story.run("10m")
    assert hook.posts == [hook.posts[0]] * 2


def test_a_post_that_waits_is_dropped_when_the_job_works_again(story, hook):
    story.measure("1", "gpu.util", "0% for 33m, 90%")
    hook.answers = [(503, {})]
    story.run("1h")
    assert len(hook.posts) == 1
    assert story.failures == {}


def test_a_post_that_waits_goes_without_a_job_that_was_snoozed(story, hook):
    story.site.rule(IDLE, steps=[{"notify": "tickets"}], snooze="9h")
    story.start(gpu="0%")
    hook.answers = [(503, {})]
    story.run("35m")
    story.change("1", comment="alerter:snooze=9h")
    story.run("5m")
    assert [job["id"] for job in hook.posts[-1]["jobs"]] == ["2"]


def test_a_post_about_a_job_that_has_ended_waits_for_the_breaker(story, hook):
    story.change("1", end=story.now + 33 * 60)
    for number in range(12):
        story.start(gpu="90% for 35m, 0%", user=f"user{number}")
    hook.answers = [(503, {"Retry-After": "1500"})]
    story.run("1h")
    assert story._cycle.latest.plan.tripped
    assert len(hook.posts) == 1


def test_a_line_for_a_job_is_not_written_again_after_a_crash(story, hook, monkeypatch):
    def write_and_die(job, line):
        story.lines.append(line)
        raise KeyboardInterrupt

    story.site.rule(IDLE, steps=[{"notify": "job"}])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(story, "notify", write_and_die)
        story.run("35m")
    story.restart()
    story.run("10m")
    assert len(story.lines) == 1


def test_a_post_tells_of_a_command_and_its_errors_stay_text(story, hook):
    failing = ["/bin/sh", "-c", "echo '_a_ www.evil.example @here' >&2; exit 1"]
    steps = [{"mail": "owner", "notify": "tickets"}, {"after": "5m", "run": failing}]
    channels = {"tickets": {"webhook": hook.url, "admins": True}}
    story.site.configure(channels=channels, allow_run=True)
    story.site.rule(IDLE, steps=steps)
    story.run("40m")
    warning, alert = (" ".join(post["text"].split()) for post in hook.posts)
    assert "An automatic action may follow from Mon 4 Jan 00:35 UTC." in warning
    assert "·a· www·evil·example at here" in alert
    assert "evil.example" not in alert


def test_a_refused_post_is_given_up_and_admins_hear_of_it_once_without_the_url(story, hook, caplog):
    hook.usual = (400, {})
    story.start(gpu="0%", user="ben")
    story.run("1h")
    assert len(hook.posts) == 2
    (alert,) = (mail for mail in story.relay.mails if mail.to == ["ops@example.edu"])
    assert "status 400" in alert.words
    assert what_happened(story).count("notify failed") == 2
    assert "s3cret" not in alert.words + caplog.text
    assert b"s3cret" not in story.site.config.state.read_bytes()


def test_a_channel_hears_once_while_the_relay_is_down(story, hook):
    story.measure("1", "gpu.util", "0% for 33m, 90% for 2m, 0%")
    story.relay.stop()
    story.run("90m")
    assert len(hook.posts) == 1


@pytest.mark.parametrize(
    "name",
    ["@channel <!here> <@U1>", "[x](https://evil.example) www.evil.example", "*a* _b_ `c` ~d~ :e:"],
)
def test_a_jobs_name_stays_text_in_a_chat(story, hook, name):
    (story.site.folder / "chat.url").write_text(f"json://{hook.address}\n")
    story.site.configure(channels={"tickets": {"apprise_file": "chat.url"}})
    story.change("1", name=f"run_7 {name}")
    story.run("35m")
    shown = hook.posts[0]["message"].partition("(run_7 ")[2].partition("): ")[0]
    assert len(shown) == len(name)
    assert not set(shown) & set("@<>[]():/.*_`~")


def test_admins_alerts_and_summaries_can_go_to_a_channel_alone(story, hook):
    story.site.configure(
        channels={"tickets": {"webhook": hook.url, "admins": True}},
        mail=story.relay.section(summary="00:40"),
    )
    story.site.rule(IDLE)
    story.run("45m")
    story.down.add("slurm")
    story.run("20m")
    assert [post["kind"] for post in hook.posts] == ["summary", "admin"]
    assert "Low use: 1 of 1 running job" in hook.posts[0]["text"]
    assert "Slurm is down" in hook.posts[1]["text"]


@pytest.mark.parametrize("down", [set(), {"scontrol"}])
def test_a_line_in_the_jobs_output_never_holds_the_ladder(story, hook, down):
    steps = [
        {"mail": "owner", "notify": "job"},
        {"after": "15m", "cancel": True, "notify": ["job", "tickets"]},
    ]
    story.site.configure(allow_cancel=True)
    story.site.rule(IDLE, steps=steps)
    story.down |= down
    story.run("1h")
    assert story.cancelled == [("00:45", "1")]
    assert [post["kind"] for post in hook.posts] == ["cancelled"]
    assert len(story.lines) == (0 if down else 2)
    if not down:
        assert "may be cancelled from Mon 4 Jan 00:45 UTC" in story.lines[0]
        assert "is being cancelled" in story.lines[1]


def test_a_post_is_no_warning(story, hook):
    story.site.configure(allow_cancel=True)
    story.site.rule(IDLE, steps=[{"mail": "owner", "notify": ["job", "tickets"]}, {"cancel": True}])
    story.relay.stop()
    story.run("1h")
    assert len(hook.posts) == 1
    assert story.cancelled == []


def test_previews_and_shadow_rules_post_nothing(story, hook):
    story.run("30m")
    (post,) = story.site.dry_run(story.now)["posts"]
    assert post["channel"] == "tickets"
    story.site.rule(IDLE, steps=[{"notify": ["job", "tickets"]}], shadow=True)
    story.restart()
    story.run("40m")
    assert what_happened(story) == ["shadow"]
    assert hook.posts + story.lines == []


@pytest.mark.parametrize(
    ("channels", "step", "words"),
    [
        ({"tickets": {"webhook": "http://x"}}, {"notify": "tikets"}, 'Did you mean "tickets"'),
        ({"a": {"webhook": "x/s3cret"}}, {"notify": "a"}, "begins with https://"),
        ({"a": {"apprise": "slack://s3cret"}}, {"notify": "a"}, 'use "apprise_file"'),
        ({"a": {"webhook": "http://x", "apprise_env": "B"}}, {"notify": "a"}, "has one URL"),
        ({"a": {"timeout": "5s"}}, {"notify": "a"}, "needs a URL"),
        ({"Job": {"webhook": "http://x"}}, {"notify": "job"}, "built in"),
    ],
)
def test_a_mistake_in_a_channel_is_named_without_its_url(site, channels, step, words):
    site.configure(channels=channels)
    site.rule(IDLE, steps=[step])
    result = site.run("check")
    assert result.status == 2
    assert words in result.err
    assert "s3cret" not in result.err


def test_check_says_where_a_source_cannot_write_to_a_job(site):
    site.rule(IDLE, steps=[{"notify": "JOB"}])
    assert 'source "file" cannot write to a job\'s output' in site.run("check").err
