"""Quirks of the collectors that write to InfluxDB, and the manual's settings for them."""

import pytest

from alerter.config.metrics import PRESETS, preset
from tests.support import scene
from tests.support.metrics import writers
from tests.support.scene import GIB, LENGTH

START = scene.recent_start()
FIRST_TWO = scene.NODES[:2]  # the busy job and the idle one


@pytest.fixture
def verdicts(site, influx):
    def judge(name, writer, when, **series):
        writers.fill(influx, writer, START, 60, FIRST_TWO)
        site.list(*scene.listing(START, FIRST_TWO))
        site.configure(metrics=influx.source(name, interval="1m", lag="0s", series=series))
        site.rule(f"{when} over 10m")
        return scene.found(site.dry_run(START + LENGTH))["idle"]

    return judge


@pytest.mark.parametrize(
    "writer", [writers.slurm_profile, writers.slurm_profile_unsigned, writers.slurm_profile_grouped]
)
def test_a_site_can_rule_that_a_batch_step_alone_proves_nothing(verdicts, writer):
    def unprofiled_srun(node, age):
        return (line for line in writer(node, age) if node.cores == 0 or "step=0" not in line)

    steps = ["extern", -4, 4294967292, "batch", -5, 4294967291]
    series = {"cpu.cores": {"not_alone": {"step": steps}}}
    assert verdicts("slurm-profile", unprofiled_srun, "max(cpu.util) < 1%", **series) == (
        "unknown low"
    )


def test_memory_that_clustercockpits_router_rescaled_is_not_read_as_tiny(verdicts):
    def routed(node, age):
        yield f"mem_used,hostname={node.name},type=node value={node.mem / GIB}"

    when = "max(mem.used) < 2GB"
    assert verdicts("clustercockpit", routed, when) == "unknown unknown"
    series = {"mem.used": {"unit": "GiB", "min": 0.03}}
    assert verdicts("clustercockpit", routed, when, **series) == "ok low"


def test_cards_named_by_their_pci_address_are_not_guessed(verdicts):
    def by_address(node, age):
        for line in writers.clustercockpit(node, age):
            yield line.replace("accelerator,type-id=", "accelerator,type-id=00000000:3B:00.")

    assert verdicts("clustercockpit", by_address, "max(gpu.util) < 1%") == "unknown unknown"


def test_jobmetrics_zeros_for_a_memory_figure_that_is_turned_off(verdicts):
    def no_pss(node, age):
        for line in writers.jobmetrics(node, age):
            yield f"{line.split()[0]} value=0" if line.startswith("memory-pss") else line

    assert verdicts("jobmetrics", no_pss, "max(mem.used) < 4GB") == "ok low"


@pytest.mark.parametrize(("tags", "expected"), [(",minor={}", "ok"), ("", "low")])
def test_a_sources_gpu_tag_wins_where_the_cards_have_it(site, influx, tags, expected):
    for card, minor, util in (0, 1, 0), (1, 0, 90):
        series = f"amd_rocm_smi,host=n1,name=card{card}{tags.format(minor)}"
        # The other card was busy before the job began, so the numbers do not look crossed.
        influx.steady(series, f"utilization_gpu={util}i", START - LENGTH, START + LENGTH)
    site.list(*scene.listing(START, [scene.Node("n1", (scene.Use(1, True, scene.cards(True)),))]))
    site.configure(metrics=influx.source(gpu_tag="minor", lag="0s"))
    site.rule("max(gpu.util) < 5% over 10m")
    assert site.verdicts(START + LENGTH) == {"1": expected}


@pytest.mark.parametrize("name", sorted(set(PRESETS) - {"demo"}))
def test_memory_is_marked_unless_its_field_is_known_to_include_shared_memory(name):
    listed = preset(name)["series"].get("mem.used", [])
    for series in listed if isinstance(listed, list) else [listed]:
        fields = str(series["field"]).lower()
        includes = any(word in fields for word in ("shmem", "memory.current", "usage_in_bytes"))
        assert ("misses_shared_memory" in series) != includes, fields
