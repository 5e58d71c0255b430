"""Each cause has a noisy story that gets it, and a near miss that does not."""

import numpy as np
import pytest

from alerter.core.memory.diagnosis import Cause
from alerter.core.review.causes import TESTS
from alerter.core.units import HOUR
from alerter.demo.simulated_job import SimulatedJob
from tests.support.story import MONDAY

IDLE_GPU = "max(gpu.util) < 1% over 1h on any gpu"
LITTLE_GPU = "mean(gpu.util) < 15% over 1h"
SPINS = ["min(gpu.util) > 95% over 1h on all gpus", "max(gpu.power) < 150W over 1h on all gpus"]
IDLE_NODE = "mean(cpu.util) < 5% over 1h on any node"
LITTLE_CPU = "mean(cpu.util) < 30% over 1h"
LITTLE_MEMORY = "max(mem.util) < 30% over 1h"
STOPS, IDLES = "90% for 10h, 0.3%", "0.3%"
HUNG = {"gpu.power": "600W for 10h, 100W"}

# By cause: the rule, the job, what its near miss does otherwise, and the near miss's cause.
STORIES = {
    "idle-session": (
        IDLE_GPU, {"gpu": STOPS, "cpu": "2 for 10h, 0.3", "name": "Jupyter-Lab"},
        {"cpu": "6"}, "cpu-phase",
    ),
    "pauses": (
        IDLE_GPU, {"gpu": "90% for 1h, 0.3% for 50m, 90% for 2h, 0.3% for 3h, 90% for 1h, 0.3%"},
        {"gpu": "90% for 5h, 0.3% for 8m, 90% for 5h, 0.3%"}, "stopped",
    ),
    "part-stopped": (
        IDLE_GPU,
        {"gpu": ["100%", STOPS], "cpu": "2", "more": {"gpu.mem": "70GB"} | HUNG},
        {"gpu": ["100%", "3% for 2m, 0.3%"], "more": {"gpu.power": ["600W", "60W"]}},
        "too-many-gpus",
    ),
    "spinning": (
        SPINS, {"gpu": ["100%"] * 2, "cpu": "2", "more": HUNG},
        {"more": {"gpu.power": "130W"}}, None,
    ),
    "never-started": (
        IDLE_GPU, {"gpu": IDLES, "cpu": "1 for 2m, 0.02"},
        {"gpu": "no data for 3h, 0.3%"}, None,
    ),
    "stopped": (
        IDLE_GPU, {"gpu": STOPS, "cpu": "4 for 10h, 0.02"},
        {"cpu": "4 for 10h, 0.35"}, None,
    ),
    "first-node-only": (
        IDLE_NODE, {"cpu": ["8", "0.05", "0.05"], "nodes": 3},
        {"cpu": ["8", "8", "0.05"]}, None,
    ),
    "too-many-gpus": (
        IDLE_GPU, {"gpu": ["95%", IDLES, IDLES, IDLES], "cpu": "4"},
        {"gpu": ["95%", IDLES, IDLES, STOPS]}, None,
    ),
    "cpu-phase": (
        IDLE_GPU, {"gpu": STOPS, "cpu": "7"},
        {"gpu": IDLES}, "gpu-not-used",
    ),
    "gpu-not-used": (
        IDLE_GPU, {"gpu": IDLES, "cpu": "7", "more": {"gpu.mem": "4MB"}},
        {"more": {"gpu.mem": "30GB"}}, None,
    ),
    "starved": (
        LITTLE_GPU, {"gpu": "9%", "cpu": "7.9"},
        {"cpu": "2"}, None,
    ),
    "serial": (
        LITTLE_CPU, {"cpu": "8 for 1m, 1.02"},
        {"cpu": "8 for 6h, 1.02"}, None,
    ),
    "excess-memory": (
        LITTLE_MEMORY, {"cpu": "8", "mem": "6GB"},
        {"mem": "60GB for 2h, 6GB"}, None,
    ),
}  # fmt: skip


def with_noise(story, job):
    def noisy(curve, part):
        return lambda seconds: curve(seconds) * (1 - 0.04 * np.abs(np.sin(seconds / 37 + part)))

    own = story.jobs[job]
    curves = {
        name: [noisy(it, n) for n, it in enumerate(all_)] for name, all_ in own.curves.items()
    }
    story.jobs[job] = SimulatedJob(own.job, curves)


def diagnosed(story, when, hours=17, **job):
    story.site.rule(when)
    with_noise(story, story.start(**job))
    story.now += hours * HOUR
    found = story.site.dry_run(story.now)
    return found["diagnoses"]["1"], found["mails"][0]


def words(mail):
    return " ".join(mail["text"].split())


def test_every_cause_has_a_test_and_a_story():
    assert list(TESTS) == list(Cause)
    assert list(STORIES) == list(Cause)


@pytest.mark.parametrize("cause", STORIES)
def test_a_story_gets_its_cause_and_a_remedy(story, cause):
    when, job, _, _ = STORIES[cause]
    diagnosis, mail = diagnosed(story, when, **job)
    assert diagnosis["cause"] == cause
    above_the_foot = mail["text"].partition("\n--\n")[0]
    assert "What you can do: " in above_the_foot
    assert not {"<", ">", "{"} & set(above_the_foot)


@pytest.mark.parametrize("cause", STORIES)
def test_its_near_miss_does_not(story, cause):
    when, job, otherwise, expected = STORIES[cause]
    assert diagnosed(story, when, **job | otherwise)[0]["cause"] == expected


@pytest.mark.parametrize(("hours", "said"), [(17, "Mon 00:00 (17 h)"), (120, "Mon 00:00 (5 d)")])
def test_idle_gpus_are_named_with_their_whole_idle_time(story, hours, said):
    diagnosis, mail = diagnosed(story, IDLE_GPU, hours, gpu=["95%", "0%", "0%", "0%"])
    assert mail["subject"].endswith(f"GPUs 1, 2 and 3 idle since {said}")
    assert f"but GPUs 1, 2 and 3 have been idle since {said}." in words(mail)
    assert diagnosis["idle"] == [{"node": "n1-0", "gpu": gpu} for gpu in (1, 2, 3)]
    assert diagnosis["idle_since"] == "2027-01-04T00:00:00+00:00"


def test_idle_since_is_the_end_of_the_last_work_of_any_idle_part(story):
    gpus = ["90% for 3h, 0%", "90% for 1h, 0% for 6h, 2% for 1m, 0%"]
    assert diagnosed(story, IDLE_GPU, gpu=gpus)[0]["idle_since"] == "2027-01-04T07:01:00+00:00"


@pytest.mark.parametrize("gpu", ["no data for 5h, 0%", "90% for 1h, 0% for 1h, no data for 3h, 0%"])
def test_where_the_data_does_not_reach_back_it_says_at_least(story, gpu):
    diagnosis, mail = diagnosed(story, IDLE_GPU, gpu=gpu)
    assert diagnosis["idle_since"] is None
    assert mail["subject"].endswith("GPU idle for at least 12 h")


def test_the_time_of_a_suspension_is_not_called_idle(story):
    resumed = story.now + 10 * HOUR
    _, mail = diagnosed(story, IDLE_GPU, gpu="90% for 1h, 0%", resumed=resumed, paused=9 * HOUR)
    assert mail["subject"].endswith("GPU idle for at least 6 h")


def test_a_dead_rank_is_named_with_its_time_and_no_smaller_request(story):
    when, job, _, _ = STORIES["part-stopped"]
    diagnosis, mail = diagnosed(story, when, **job)
    assert "GPU 1 worked, and then stopped at Mon 10:00." in words(mail)
    assert "waits at full use" in words(mail)
    assert diagnosis["request"] is None


def test_a_hung_job_is_told_of_its_good_hours(story):
    when, job, _, _ = STORIES["stopped"]
    assert "ran for 10 h and then stopped, at Mon 10:00." in words(diagnosed(story, when, **job)[1])


def test_a_spinning_job_is_told_since_when(story):
    when, job, _, _ = STORIES["spinning"]
    diagnosis, mail = diagnosed(story, when, **job)
    assert diagnosis["idle_since"] == "2027-01-04T10:00:00+00:00"
    assert mail["subject"].endswith("Both GPUs spinning since Mon 10:00 (7 h)")


def test_pauses_are_counted(story):
    when, job, _, _ = STORIES["pauses"]
    assert "paused twice before, for 50 min to 3 h," in words(diagnosed(story, when, **job)[1])


@pytest.mark.parametrize("when", [IDLE_GPU, "mean(gpu.util) < 5% over 1h on any gpu"])
def test_headline_waste_and_request_agree(story, when):
    job = {"gpu": ["95%", "0%", "3%", "3%"], "time_limit": 27 * HOUR, "scheduler": "gridengine"}
    _, mail = diagnosed(story, when, **job)
    assert "GPU 1 idle since" in mail["subject"]
    assert "10 more GPU-hours" in words(mail)
    assert "When you next submit it: ask for 3 GPUs" in words(mail)


def test_contradicting_signals_name_no_cause(story):
    power = {"gpu.power": ["350W", "60W"]}
    assert diagnosed(story, IDLE_GPU, gpu=["0%", "0%"], more=power)[0]["cause"] is None


def test_a_cpu_finding_does_not_call_a_job_stopped_whose_gpu_is_not_measured(story):
    diagnosis, _ = diagnosed(story, LITTLE_CPU, gpu="no data", cpu="4 for 10h, 0")
    assert diagnosis["cause"] is None
    assert diagnosis["idle"] == []


def test_explain_gives_the_same_diagnosis(story):
    when, job, _, _ = STORIES["too-many-gpus"]
    diagnosis, _ = diagnosed(story, when, **job)
    explain = ("explain", "1", "--at", story.now)
    assert story.site.run(*explain, "--json").json["diagnosis"] == diagnosis
    assert "too-many-gpus: GPUs 1, 2 and 3 idle since" in story.site.run(*explain).out


@pytest.mark.parametrize(("cause", "advice"), [("stopped", "See /hung."), ("cpu-phase", "Ask us.")])
def test_a_site_gives_its_own_advice_by_cause(story, cause, advice):
    when, job, _, _ = STORIES[cause]
    story.site.rule(when, advice={"Stopped": "See /hung.", "default": "Ask us."})
    story.start(**job)
    story.now += 17 * HOUR
    assert advice in story.site.dry_run(story.now)["mails"][0]["text"]


def test_advice_for_an_unknown_cause_is_refused(site):
    site.rule(IDLE_GPU, advice={"stoped": "x"})
    result = site.run("check")
    assert result.status == 2
    assert 'Did you mean "stopped"?' in result.err


def test_a_site_can_spare_jobs_that_took_the_default_memory(story):
    story.site.rule(["mem_per_cpu > 4GB", LITTLE_MEMORY])
    story.start(mem="1GB", cores=16)
    story.start(mem="1GB", cores=8)
    story.now += 2 * HOUR
    assert story.verdicts() == {"1": "ok", "2": "low"}


@pytest.mark.parametrize(
    ("when", "job"),
    [
        (IDLE_GPU, {"gpu": ["90% for 1000m, 0%", "90% for 950m, 0%"], "cpu": "2 for 1000m, 0"}),
        (IDLE_GPU, {"gpu": STOPS, "cpu": "4 for 1000m, 0"}),
        (IDLE_GPU, {"gpu": IDLES, "cpu": "4 for 1000m, 0"}),
        (LITTLE_CPU, {"cpu": "0 for 1000m, 8 for 8m, 0.1"}),
    ],
)
def test_no_cause_says_of_the_present_what_is_only_true_of_a_mean(story, when, job):
    assert diagnosed(story, when, **job)[0]["cause"] is None


@pytest.mark.parametrize(
    ("when", "job"),
    [
        (LITTLE_GPU, {"gpu": "0% for 1012m, 100%", "cpu": "8"}),
        (LITTLE_CPU, {"cpu": "0 for 1012m, 8"}),
    ],
)
def test_a_job_that_has_just_begun_to_work_gets_no_cause_and_no_mail(story, when, job):
    story.site.rule(when)
    with_noise(story, story.start(**job))
    found = story.site.dry_run(story.now + 17 * HOUR)
    assert found["diagnoses"]["1"]["cause"] is None
    assert found["mails"] == []


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ({"gpu": "0% for 8h, 90% for 10m, 0%"}, "The GPU work ran for 10 min and then stopped, at"),
        ({"gpu": "0%", "cpu": "8 for 10h, 0"}, "The job ran for 10 h and then stopped, at"),
        ({"gpu": "no data for 2h, 90% for 8h, 0%"}, "ran and then stopped, at Mon 10:00."),
        ({"gpu": "90% for 2h, no data for 8h, 0%"}, "ran and then stopped, between Mon 02:00 and"),
        ({"gpu": STOPS, "resumed": MONDAY + 5 * HOUR, "paused": 4 * HOUR}, "ran and then stopped"),
    ],
)
def test_a_stopped_job_is_told_only_of_the_hours_that_it_was_seen_to_work(story, job, said):
    assert said in words(diagnosed(story, IDLE_GPU, **job)[1])


@pytest.mark.parametrize(
    "more",
    [
        {"gpu.power": ["400W", "400W for 10h, 60W"]},
        {"gpu.power": ["400W", "60W for 590m, 400W for 10m, 60W"]},
        {"gpu.sm_active": ["80%", "80% for 10h, 0%"]},
    ],
)
def test_a_gpu_whose_other_signals_showed_work_is_idle_only_since_then(story, more):
    own = {"measurement": "gpu.sm_active", "field": "value", "unit": "%", "job_tag": "job"}
    story.site.configure(
        metrics=story.site.settings["metrics"] | {"series": {"gpu.sm_active": own}}
    )
    diagnosis, mail = diagnosed(story, IDLE_GPU, gpu=["90%", "0%"], cpu="2", more=more)
    assert mail["subject"].endswith("GPU 1 idle for at least 7 h")
    assert diagnosis["cause"] is None


def test_a_node_whose_cpus_are_not_measured_is_not_said_to_have_done_nothing(story):
    job = {"gpu": ["90%", "0%"], "cpu": ["4", "no data"], "nodes": 2}
    assert diagnosed(story, IDLE_GPU, **job)[0]["cause"] == "too-many-gpus"


def test_a_job_that_calls_itself_non_interactive_is_no_session(story):
    assert diagnosed(story, IDLE_GPU, gpu=STOPS, name="non-interactive")[0]["cause"] == "stopped"


def test_pauses_do_not_explain_that_a_busy_job_uses_little_gpu_memory(story):
    job = {"gpu": "90% for 970m, 0% for 25m, 90%", "more": {"gpu.mem": "2GB"}}
    assert diagnosed(story, "max(gpu.mem) < 10GB over 1h", **job)[0]["cause"] is None
