"""The second look: before a step, the job's whole run is fetched anew and judged again."""

import pytest

from alerter.core.errors import Failure
from alerter.core.job import Node
from alerter.core.units import HOUR, MINUTE
from tests.support.story import MONDAY

IDLE = "max(gpu.util) < 1% over 30m on any gpu"


def cancels(story, when=IDLE, after="30m", **step):
    story.site.configure(allow_cancel=True)
    story.site.rule(when, steps=[{"mail": "owner"}, {"after": after, "cancel": True, **step}])


def metrics(story, **settings):
    story.site.configure(metrics=story.site.settings["metrics"] | settings)


def verdict(story, job="1"):
    (found,) = (it for it in story.site.dry_run(story.now)["verdicts"] if it["job"] == job)
    return found


def explained(story, job="1"):
    return story.site.run("explain", job, "--at", story.now).out


def test_a_plainly_idle_job_is_still_warned_and_cancelled(story):
    cancels(story)
    story.start(gpu="0%", more={"gpu.power": "60W"})
    story.run("65m")
    assert story.mail_times() == ["00:30", "01:00"]
    assert story.cancelled == [("01:00", "1")]


def test_work_whose_points_came_late_stops_the_cancel_and_voids_the_warning(story):
    cancels(story)
    job = story.start(gpu="0% for 35m, no data for 5m, 0%")
    story.run("50m")
    story.measure(job, "gpu.util", "0% for 35m, 90% for 5m, 0%")
    story.run("45m")
    assert story.cancelled == []
    assert story.mail_times() == ["00:30", "01:15"]
    story.run("15m")
    assert story.cancelled == [("01:45", "1")]


def test_late_work_that_has_left_the_window_voids_the_warning_too(story):
    cancels(story, after="2h")
    job = story.start(gpu="0% for 35m, no data for 5m, 0%")
    story.run("50m")
    story.measure(job, "gpu.util", "0% for 35m, 90% for 5m, 0%")
    story.run("2h")
    assert story.cancelled == []
    assert story.mail_times() == ["00:30", "02:45"]


def test_late_work_stops_a_first_notice(story):
    story.site.rule(IDLE)
    job = story.start(gpu="0%")
    story.run("25m")
    story.measure(job, "gpu.util", "0% for 10m, 90% for 5m, 0%")
    story.run("15m")
    assert story.sent == []


@pytest.mark.parametrize(
    "when", ["mean(gpu.util) < 30% over 1h", "p50(gpu.util) < 30% over 1h on any gpu"]
)
def test_a_notice_waits_while_a_job_with_a_low_average_is_at_work(story, when):
    story.site.rule(when)
    story.start(gpu="0% for 52m, 100% for 13m, 0%")
    story.run("60m")
    assert "its latest use is above the rule's threshold" in explained(story)
    story.run("15m")
    assert story.mail_times() == ["01:10"]


def test_a_notice_waits_for_work_whose_points_are_not_final(story):
    story.site.rule(IDLE)
    metrics(story, lag="5m")
    story.start(gpu="0% for 32m, 100%")
    story.run("50m")
    assert story.sent == []


@pytest.mark.parametrize(
    "gpu", ["20% for 59m, 40%", ["0%", "0% for 52m, 100%"]], ids=["one sample", "another GPU"]
)
def test_a_notice_does_not_wait_for(story, gpu):
    story.site.rule("mean(gpu.util) < 30% over 1h on any gpu")
    story.start(gpu=gpu)
    story.run("65m")
    assert story.mail_times() == ["01:00"]


@pytest.mark.parametrize(
    "when",
    [
        "mean(gpu.util) < 10% over 4h",
        "p50(gpu.util) < 10% over 4h",
        ["elapsed >= 4h", "mean(gpu.util) < 10% over job"],
    ],
)
def test_a_job_that_works_since_its_warning_is_not_cancelled(story, when):
    cancels(story, when, after="20m")
    story.site.configure(every="10m")
    story.start(gpu="0% for 242m, 100%")
    story.run("260m")
    assert "its use since the warning is above the rule's threshold" in explained(story)
    story.run("30m")
    assert story.mail_times() == ["04:00"]
    assert story.cancelled == []


def test_a_reminder_does_not_hide_the_work_before_it(story):
    story.site.configure(allow_cancel=True, every="10m")
    steps = [{"mail": "owner"}, {"after": "1h", "cancel": True}]
    story.site.rule("mean(gpu.util) < 10% over 4h", steps=steps, repeat="40m")
    story.start(gpu="0% for 245m, 100% for 20m, 0%")
    story.run("320m")
    assert story.mail_times()[:2] == ["04:00", "04:40"]
    assert story.cancelled == []


def test_a_job_that_has_just_begun_to_work_is_not_cancelled_though_its_points_are_not_final(story):
    cancels(story)
    metrics(story, lag="5m")
    story.start(gpu="0% for 67m, 100%")
    story.run("80m")
    assert story.mail_times() == ["00:35"]
    assert story.cancelled == []


def test_a_cancel_needs_a_sample_from_the_time_that_was_announced(story):
    cancels(story, "max(gpu.util) < 1% over 2h", after="10m")
    metrics(story, interval="5m")
    story.start(gpu="0% for 2h, no data for 15m, 0%")
    story.run("130m")
    assert "it has no sample yet from the time that the warning named" in explained(story)
    story.run("15m")
    assert story.cancelled == [("02:20", "1")]


@pytest.mark.parametrize(("on", "cancelled"), [("any gpu", True), ("all gpus", False)])
def test_only_the_parts_that_the_verdict_rests_on_need_such_a_sample(story, on, cancelled):
    cancels(story, f"max(gpu.util) < 1% over 2h on {on}", after="10m")
    metrics(story, interval="5m")
    story.start(gpu=["0%", "0% for 2h, no data"])
    story.run("135m")
    assert bool(story.cancelled) == cancelled


def test_a_condition_on_facts_alone_needs_no_sample(story):
    cancels(story, "cpus_per_gpu > 4", after="10m")
    story.start(gpu="no data")
    story.run("15m")
    assert story.cancelled == [("00:10", "1")]


def test_nothing_is_done_while_the_run_cannot_be_fetched(story, monkeypatch):
    story.site.rule(IDLE)
    story.start(gpu="0%")
    story.run("25m")
    fetch = story.fetch

    def only_short_spans(query, start, end):
        if end - start > 20 * MINUTE:
            raise Failure("timeout")
        return fetch(query, start, end)

    with monkeypatch.context() as patch:
        patch.setattr(story, "fetch", only_short_spans)
        story.run("25m")
    assert story.mail_times() == []
    assert story.failures == {"demo": "demo: timeout"}
    assert story.mail_times("ops") == ["00:45"]
    story.run("5m")
    assert story.mail_times() == ["00:50"]


def test_jobs_that_do_not_fit_into_a_cycle_wait_for_the_next(story, monkeypatch):
    monkeypatch.setattr("alerter.observation.reviewer._BATCH_JOBS", 2)
    monkeypatch.setattr("alerter.service.cycle.Cycle._out_of_review_time", lambda _: lambda: True)
    story.site.rule(IDLE)
    for user in "abc":
        story.start(gpu="0%", user=user)
    story.run("40m")
    assert story.sent == ["00:30", "00:30", "00:35"]


def test_only_the_time_that_it_held_a_node_counts(story):
    story.site.rule(IDLE)
    job = story.start(gpu=["90%", "0% for 1h, 90% for 10m, 0%"], nodes=2)
    both = story.jobs[job].job.nodes
    story.change(job, nodes=both[:1])
    story.run("1h")
    story.change(job, nodes=both)
    story.run("35m")
    assert story.sent == []
    story.run("10m")
    assert story.mail_times() == ["01:40"]


def test_a_node_that_was_gained_is_not_idle_for_longer_than_it_is_held(story):
    story.site.rule(IDLE)
    job = story.start(gpu=["90%", "0%"], nodes=2)
    both = story.jobs[job].job.nodes
    story.change(job, nodes=both[:1])
    story.run("1h")
    story.change(job, nodes=both)
    story.run("25m")
    assert "it gained a node or a GPU only a short time ago" in verdict(story)["reason"]
    story.run("10m")
    assert story.mail_times() == ["01:30"]


@pytest.mark.parametrize(
    ("use", "power", "expected"),
    [
        ("0%", "350W", "unknown"),
        ("95% for 1h, 0%", "400W", "unknown"),
        ("0%", "60W for 110m, 350W", "unknown"),
        ("95% for 1h, 0%", "650W for 1h, 220W", "low"),
        ("0%", "120W", "low"),
        ("0%", "no data", "low"),
    ],
)
def test_no_use_at_the_power_of_work_is_no_evidence(story, use, power, expected):
    story.site.rule(IDLE)
    story.start(gpu=use, more={"gpu.power": power})
    story.now += 2 * HOUR
    assert verdict(story)["verdict"] == expected


def test_an_objection_is_shown_and_the_job_is_not_fetched_in_every_cycle(story, monkeypatch):
    story.site.configure(every="1m")
    story.site.rule(IDLE)
    story.start(gpu="0%", more={"gpu.power": "350W for 35m, 60W"})
    story.now += 30 * MINUTE
    story.run("2m")
    reason = "a GPU reads no use, but draws as much power as one at work"
    assert verdict(story)["reason"] == reason
    assert f"idle: unknown ({reason})" in explained(story)
    assert story.site.run("status", "--json").json["jobs"]["unknown"] == 1
    fetch, spans = story.fetch, []
    monkeypatch.setattr(story, "fetch", lambda q, a, b: spans.append(b - a) or fetch(q, a, b))
    story.run("8m")
    assert max(spans) == MINUTE
    story.run("35m")
    assert story.mail_times() == ["01:10"]  # the first review whose window has none of that power


def test_the_page_shows_the_objection(story, pages):
    story.site.rule(IDLE)
    story.start(gpu="0%", more={"gpu.power": "350W"})
    pages.run("35m")
    assert "draws as much power as one at work" in pages.words("/jobs/1")


def test_a_doubted_gpu_does_not_hide_its_plainly_idle_neighbour(story):
    story.site.rule(IDLE)
    story.start(gpu=["0%", "0%"], more={"gpu.power": ["350W", "60W"]})
    story.run("35m")
    assert "GPU 1 idle" in story.relay.mails[0]["Subject"]


@pytest.mark.parametrize(
    ("metric", "power", "expected"),
    [
        ("gpu.sm_active", "350W", "unknown"),
        ("gpu.sm_active", "no data", "unknown"),
        ("gpu.sm_active", "70W", "low"),
        ("gpu.tensor_active", "350W", "low"),
    ],
)
def test_sm_activity_that_is_stuck_at_zero_is_no_evidence(story, metric, power, expected):
    own = {"measurement": metric, "field": "value", "unit": "%", "job_tag": "job"}
    metrics(story, series={metric: own})
    story.site.rule(f"mean({metric}) < 5% over 30m")
    story.start(gpu="100%", more={metric: "0%", "gpu.power": power})
    story.now += HOUR
    assert verdict(story)["verdict"] == expected


@pytest.mark.parametrize(
    ("node", "uses", "expected"),
    [
        (Node("n", 4, 4, host_cpus=4), "1 1 1 1", "unknown"),
        (Node("n", 4, 4, host_cpus=64, core_ids="0-3"), "1 1 1 1", "unknown"),
        (Node("n", 8, 4, host_cpus=8), "1 1 1 1", "unknown"),
        (Node("n", 4, 4, host_cpus=16), "1 1 1 1", "low"),
        (Node("n", 4, 4, host_cpus=4), "0 1.3 1.3 1.3", "low"),
        (Node("n", 4, 4, host_cpus=64, core_ids="0-3"), "1 4 4 4", "low"),
        (Node("n", 4, 4, host_cpus=4), "1 0 0 0", "low"),
    ],
)
def test_a_job_that_must_share_its_cores_is_not_blamed(story, node, uses, expected):
    story.site.rule("mean(cpu.util) < 30% over 30m")
    for use in uses.split():
        story.change(story.start(cpu=use), nodes=(node,))
    story.now += HOUR
    assert verdict(story)["verdict"] == expected


def test_whole_and_fractional_cores_add_up(story):
    story.site.rule("mean(cpu.util) < 30% over 30m")
    for cores in 4, 4.0, 4.0, 4.0:  # as freshly listed, and as read back from the state
        node = Node("n", 4, cores, host_cpus=64, core_ids="0-3")
        story.change(story.start(cpu="1"), nodes=(node,))
    story.now += HOUR
    assert verdict(story)["verdict"] == "unknown"


def test_a_replay_reviews_too(story):
    story.site.rule(IDLE)
    story.start(gpu="0%", more={"gpu.power": "350W"})
    story.start(gpu="0%", more={"gpu.power": "60W"}, user="bob")
    story.now += HOUR
    found = story.site.run("dry-run", "--since", MONDAY, "--until", story.now, "--json").json
    assert found["rules"]["idle"]["flagged"] == ["2"]


def test_a_run_that_is_too_long_is_fetched_only_as_far_back_as_it_can_be(story, monkeypatch):
    monkeypatch.setattr("alerter.observation.run_fetcher.MOST_CELLS", 60)
    story.site.rule(IDLE)
    story.start(gpu="0%", start=MONDAY - 100 * HOUR)
    fetch, starts = story.fetch, []
    monkeypatch.setattr(story, "fetch", lambda q, a, b: starts.append(a) or fetch(q, a, b))
    story.run("5m")
    assert story.mail_times() == ["00:00"]
    assert min(starts) > MONDAY - 2 * HOUR


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"gpu.power": "60W for 80m, 400W for 20m, 60W"}, "unknown"),
        ({"gpu.power": "60W for 80m, 400W for 1m, 60W"}, "low"),
        ({"gpu.power": "400W for 50m, 60W"}, "low"),
        ({"gpu.power": "150W", "gpu.sm_active": "80%"}, "unknown"),
        ({"gpu.sm_active": "0% for 80m, 60% for 20m, 0%"}, "unknown"),
        ({"gpu.sm_active": "0.5%"}, "low"),
    ],
)
def test_work_that_only_another_signal_shows_counts_anywhere_in_the_window(story, more, expected):
    own = {"measurement": "gpu.sm_active", "field": "value", "unit": "%", "job_tag": "job"}
    metrics(story, series={"gpu.sm_active": own})
    story.site.rule("max(gpu.util) < 1% over 1h")
    story.start(gpu="0%", more=more)
    story.now += 2 * HOUR
    assert story.verdicts() == {"1": expected}


@pytest.mark.parametrize(
    ("when", "job"),
    [
        (IDLE, {"gpu": "0%", "more": {"gpu.power": "60W for 35m, 400W for 10m, 60W"}}),
        (IDLE, {"gpu": ["90% for 40m, 0%", "0% for 40m, 90%"]}),
        (
            "mean(gpu.util) < 40% over 30m on any gpu",
            {"gpu": ["90% for 52m, 0%", "0% for 52m, 90%"]},
        ),
        ("mean(cpu.util) < 30% over 30m", {"cpu": "0 for 56m, 8"}),
        ("p50(gpu.util) < 10% over 30m", {"gpu": "0% for 50m, 90% for 7m, no data"}),
    ],
)
def test_other_shapes_of_work_since_the_warning_stop_the_cancel(story, when, job):
    cancels(story, when)
    story.start(**job)
    story.now += 30 * MINUTE
    story.run("35m")
    assert story.mail_times() == ["00:30"]
    assert story.cancelled == []


def test_work_that_only_power_showed_long_before_the_cancel_stops_it_too(story):
    cancels(story, after="1h")
    story.start(gpu="0%", more={"gpu.power": "60W for 35m, 400W for 10m, 60W"})
    story.now += 30 * MINUTE
    story.run("65m")
    assert story.cancelled == []


@pytest.mark.parametrize(
    "when",
    [
        "mean(gpu.util) < 40% over 30m on any gpu",
        [IDLE, "mean(gpu.util) > 50% over 30m on any gpu"],
    ],
)
def test_a_gpu_that_stays_idle_is_cancelled_whatever_the_others_do(story, when):
    cancels(story, when)
    story.start(gpu=["90%", "0%", "0% for 52m, 90%"])
    story.now += 30 * MINUTE
    story.run("35m")
    assert story.cancelled == [("01:00", "1")]


def test_a_job_that_was_suspended_through_its_warning_is_not_cancelled_as_it_resumes(story):
    cancels(story)
    job = story.start(gpu="0%")
    story.now += 30 * MINUTE
    story.run("5m")
    story.change(job, suspended=True)
    story.run("30m")
    story.change(job, suspended=False, resumed=story.now, paused=30 * MINUTE)
    story.run("15m")
    assert story.mail_times() == ["00:30"]
    assert story.cancelled == []


def test_explain_foretells_no_mail_while_the_breaker_holds(story):
    story.site.rule("mean(gpu.util) < 5% over 1h")
    for number in range(20):
        story.start(gpu="90% for 2h, 0%", user=f"user{number}")
    story.now += 200 * MINUTE
    story.run("5m")
    said = explained(story)
    assert "a step is due, but" in said
    assert "next cycle" not in said
