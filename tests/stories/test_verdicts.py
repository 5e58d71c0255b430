"""What the data has to show for each verdict."""

import pytest

from alerter.core.units import GIB, HOUR


def verdict(story, when, after=3 * HOUR, **settings):
    story.site.rule(when, **settings)
    story.now += after
    return story.verdicts().get("1")


@pytest.mark.parametrize(
    ("on", "gpus", "expected"),
    [
        ("", ["0%", "8%"], "low"),
        ("", ["0%", "12%"], "ok"),
        ("", ["0%", "no data"], "unknown"),
        (" on any gpu", ["90%", "0%"], "low"),
        (" on any gpu", ["no data", "0%"], "low"),
        (" on any gpu", ["no data", "90%"], "unknown"),
        (" on any gpu", ["90%", "90%"], "ok"),
        (" on all gpus", ["0%", "0%"], "low"),
        (" on all gpus", ["0%", "no data"], "unknown"),
        (" on all gpus", ["90%", "no data"], "ok"),
        (" on 50% of gpus", ["0%", "0%", "90%", "90%"], "low"),
        (" on 50% of gpus", ["0%", "no data", "90%", "90%"], "unknown"),
        (" on 50% of gpus", ["0%", "90%", "90%", "90%"], "ok"),
    ],
)
def test_logic_over_gpus(story, on, gpus, expected):
    story.start(gpu=gpus)
    assert verdict(story, f"mean(gpu.util) < 5% over 1h{on}") == expected


@pytest.mark.parametrize(
    ("gpus", "expected"), [(["0%", "90%"] * 2, "ok"), (["0%", "0%", "90%", "90%"], "low")]
)
def test_on_any_node_averages_each_nodes_gpus(story, gpus, expected):
    story.start(gpu=gpus, nodes=2)
    assert verdict(story, "mean(gpu.util) < 5% over 1h on any node") == expected


@pytest.mark.parametrize(
    ("timeline", "expected"),
    [
        ("0% for 130m, no data for 12m, 0%", "low"),
        ("0% for 130m, no data for 13m, 0%", "unknown"),
        ("0% for 176m", "low"),
        ("0% for 175m", "unknown"),
        ("90% for 150m", "unknown"),
    ],
    ids=[
        "80% of samples",
        "fewer",
        "silent for four intervals",
        "for five",
        "busy and then silent",
    ],
)
def test_coverage_and_silence(story, timeline, expected):
    story.start(gpu=timeline)
    assert verdict(story, "mean(gpu.util) < 5% over 1h") == expected


def test_coverage_is_pooled_and_a_gap_is_no_dip(story):
    story.start(cpu=["8 for 130m, no data for 20m, 8", "8"], nodes=2)
    assert verdict(story, "min(cpu.util) < 99% over 1h") == "ok"


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("mean(gpu.util) == 10% over 1h", "low"),
        ("max(gpu.util) < 100% over 1h", "ok"),
        ("min(gpu.util) == 0% over 1h", "low"),
        ("p50(gpu.util) < 1% over 1h", "low"),
        ("p95(gpu.util) < 99% over 1h", "ok"),
        ("last(gpu.util) > 99%", "low"),
        ("mean(cpu.util) == 25% over 1h", "low"),
        ("max(mem.util) <= 25% over 1h", "low"),
        ("max(mem.used) < 16GB over 1h", "ok"),
        ("mean(gpu.power) < 100W over 1h", "unknown"),
        (["elapsed >= 1h", "mean(gpu.util) < 4% over job"], "low"),
        (["elapsed >= 1h", "max(gpu.util) < 4% over job"], "ok"),
        (["elapsed >= 4h", "mean(gpu.util) < 4% over job"], "young"),
        (["cpus > 8", "mean(gpu.power) < 100W over 1h"], "ok"),
        (["cpus == 8", "mean(gpu.power) < 100W over 1h"], "unknown"),
        (["cpus > 8", "mean(gpu.util) < 4% over 4h"], "young"),
        ("cpus == 8 or mean(gpu.power) < 100W over 1h", "low"),
        ("cpus > 8 or mean(gpu.power) < 100W over 1h", "unknown"),
        (["time_left == 2h", "time_limit == 5h", "elapsed == 3h", "nodes == 1"], "low"),
        (["mem == 64GB", "mem_per_gpu == 64GB", "cpus_per_gpu == 8", "gpus_per_node == 1"], "low"),
    ],
    ids=str,
)
def test_statistics_facts_and_lists(story, when, expected):
    story.start(gpu="0% for 174m, 100%", cpu="2", mem="16GB", time_limit=5 * HOUR)
    story.site.configure(metrics=story.site.settings["metrics"] | {"series": {"gpu.power": None}})
    assert verdict(story, when) == expected


def test_over_job_needs_data_from_the_start(story):
    story.start(gpu="no data for 10m, 0%")
    assert verdict(story, ["elapsed >= 1h", "max(gpu.util) < 1% over job"]) == "unknown"


@pytest.mark.parametrize(
    ("minutes", "expected"), [(69, "young"), (70, "low"), (80, "low"), (81, "ok")]
)
def test_a_window_ends_at_now_minus_lag(story, minutes, expected):
    story.site.configure(metrics=story.site.settings["metrics"] | {"lag": "10m"})
    story.start(gpu="0% for 70m, 90%")
    assert verdict(story, "max(gpu.util) < 1% over 1h", 60 * minutes) == expected


@pytest.mark.parametrize(
    ("suspended", "minutes", "expected"),
    [(True, 10, "young"), (False, 150, "young"), (False, 110, "low")],
)
def test_a_suspension_is_not_idleness(story, suspended, minutes, expected):
    story.start(gpu="0%", suspended=suspended, resumed=story.now + 60 * minutes)
    assert verdict(story, "max(gpu.util) < 1% over 1h") == expected


def test_an_unknown_time_limit_is_unknown_and_none_is_infinite(story):
    story.start()
    story.start(unlimited=True)
    story.site.rule("time_left >= 3h")
    assert story.verdicts() == {"1": "unknown", "2": "low"}


@pytest.mark.parametrize("when", ["max(gpu.util) < 1% over 1h", "cpus_per_gpu > 1"])
def test_a_gpu_rule_has_no_verdict_on_a_job_without_gpus(story, when):
    story.start(cpu="0")
    assert verdict(story, when) is None


@pytest.mark.parametrize(
    ("entry", "fits"),
    [
        ({"user": "a*"}, True),
        ({"user": "bob, ada"}, True),
        ({"user": "ad"}, False),
        ({"partition": ["cpu", "LONG*"]}, True),
        ({"user": "ada", "partition": "cpu"}, False),
        ([{"partition": "cpu"}, {"account": "007"}], True),
        ({"name": "*jupyter*"}, True),
        ({"node": "n[1-16]-0"}, True),
        ({"node": "n[2-16]-0"}, False),
        ({"gpu_model": "A100"}, True),
        ({"interactive": False}, False),
        ({"interactive": True, "first": "4h"}, True),
        ({"interactive": True, "first": "2h"}, False),
        ({"user": "ada", "until": "2027-01-04"}, True),
        ({"user": "ada", "until": "2027-01-04 02:00"}, False),
    ],
    ids=str,
)
def test_match_and_except(story, entry, fits):
    story.start(partition="long-gpu", account="007", name="my\njupyter", interactive=True, gpu="0%")
    assert verdict(story, "cpus > 1", match=entry) == ("low" if fits else None)
    assert verdict(story, "cpus > 1", 0, **{"except": entry}) == ("exempt" if fits else "low")


def test_a_rules_except_adds_to_the_default_one_and_comes_before_young(story):
    story.site.configure(defaults={"except": {"user": "ada"}})
    story.site.rule("mean(cpu.util) < 5% over 1h", **{"except": {"user": "ben"}})
    for user in "ada", "ben", "cy":
        story.start(user=user)
    assert story.verdicts() == {"1": "exempt", "2": "exempt", "3": "young"}


def test_unless_holds_back_while_the_other_rule_is_low_young_or_unknown(story):
    story.site.configure(
        rules={
            "big": {"when": f"mem >= {GIB}B", "unless": "idle"},
            "idle": {"when": "max(gpu.util) < 1% over 1h"},
        }
    )
    for gpu in "0%", "no data", "90%", None:
        story.start(gpu=gpu)
    story.now += 2 * HOUR
    story.start(gpu="90%")
    found = [
        each["verdict"]
        for each in story.site.dry_run(story.now)["verdicts"]
        if each["rule"] == "big"
    ]
    assert found == ["exempt", "exempt", "low", "low", "exempt"]
