"""A job whose GPUs read idle while others on its node are busy, in a real InfluxDB."""

from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from alerter.core.units import HOUR, MINUTE
from tests.support.listings import record

START = 1_800_000_000
NOW = START + 2 * HOUR
SERIES = {"measurement": "gpu", "field": "value", "unit": "%"}
LABELLED = SERIES | {"job_tag": "job", "where": {"job": "/./"}}


@pytest.fixture(params=["by index", "by label"])
def node(request, site, influx):
    """Job 1 holds card 0, which reads 0."""
    labelled = request.param == "by label"

    class Cards:
        def reads(self, card, level, since=START, until=NOW, job=""):
            tags = f"gpu,host=n1,index={card}" + (f",job={job}" if job and labelled else "")
            influx.steady(tags, lambda _: f"value={level}", since, until, 60)

        def verdict(self, *others, gres="gpu:1(IDX:0)"):
            site.list(record(1, START, nodes=["n1"], gres=gres), *others)
            return site.verdicts(NOW)["1"]

    series = {"gpu.util": LABELLED if labelled else SERIES}
    source = {"url": influx.url, "database": influx.name, "gpu_tag": "index", "series": series}
    site.configure(metrics=source)
    site.rule("max(gpu.util) < 1% over 1h")
    cards = Cards()
    cards.reads(0, 0, job=1)
    return cards


def test_a_free_card_that_became_busy_with_the_job_makes_it_unknown(node):
    node.reads(2, 0, START - HOUR, START)
    node.reads(2, 95)
    assert node.verdict() == "unknown"


def test_so_does_one_after_a_job_that_was_crossed_in_the_same_way(node):
    node.reads(2, 95, START - HOUR)
    before = record(2, START - HOUR, nodes=["n1"], gres="gpu:1(IDX:0)", end=START - 1)
    assert node.verdict(before) == "unknown"


def test_a_card_that_was_busy_before_the_job_is_no_sign(node):
    node.reads(2, 95, START - HOUR)
    assert node.verdict() == "low"


@pytest.mark.parametrize(("since", "until"), [(START, NOW - 15 * MINUTE), (NOW - 15 * MINUTE, NOW)])
def test_nor_is_one_that_is_not_busy_now_and_for_most_of_the_window(node, since, until):
    node.reads(2, 95, since, until)
    assert node.verdict() == "low"


@pytest.mark.parametrize("end", [None, NOW - 4 * MINUTE])
def test_nor_is_that_of_a_neighbour_even_if_it_has_just_ended(node, end):
    node.reads(2, 95, job=2)
    neighbour = record(2, START, nodes=["n1"], gres="gpu:1(IDX:2)", end=end)
    assert node.verdict(neighbour) == "low"


def test_nor_is_one_that_a_neighbours_shard_may_be_using(node):
    node.reads(2, 95)
    assert node.verdict(record(2, START, nodes=["n1"], gres="shard:1(0/8,0/8,1/8)")) == "low"


def test_fewer_busy_cards_than_idle_ones_are_no_sign(node):
    node.reads(1, 0, job=1)
    node.reads(2, 95)
    assert node.verdict(gres="gpu:2(IDX:0-1)") == "low"


def test_admins_hear_of_the_node_once_and_the_owner_not_at_all(site, node, relay):
    node.reads(2, 95, until=NOW + HOUR)
    node.reads(0, 0, NOW, NOW + HOUR, job=1)
    node.verdict()
    site.configure(mail=relay.section(admins="ops@example.edu"))
    for minutes in 0, 15, 30:
        with freeze_time(datetime.fromtimestamp(NOW + minutes * MINUTE, UTC)):
            assert site.run("run", "--once").status == 0
    (mail,) = relay.mails
    assert mail.to == ["ops@example.edu"]
    assert mail["Subject"] == "[orion] alerter: the GPU numbers may be crossed on n1"


def test_a_frozen_series_beside_the_same_cards_live_one_is_no_evidence(node):
    node.reads(0, 98, START + 1)
    assert node.verdict() in ("unknown", "ok")


def test_the_frozen_series_of_a_job_that_is_gone_hides_nothing(site, influx):
    series = {"gpu.util": LABELLED}
    source = {"url": influx.url, "database": influx.name, "gpu_tag": "index", "series": series}
    site.configure(metrics=source)
    site.rule("max(gpu.util) < 1% over 1h")
    influx.steady("gpu,host=n1,index=0,job=1", lambda _: "value=0", START, NOW, 60)
    influx.steady("gpu,host=n1,index=0,job=99", lambda _: "value=98", START - HOUR, NOW, 60)
    site.list(record(1, START, nodes=["n1"], gres="gpu:1(IDX:0)"))
    assert site.verdicts(NOW) == {"1": "low"}
