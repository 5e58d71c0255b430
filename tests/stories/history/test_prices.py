"""What idle hours cost, and what GPUs drew. Neither is ever estimated."""

import pytest
from pytest import approx

from alerter.core.ended_job import EndedJob
from alerter.core.job import Gpu, Node
from alerter.core.prices import Prices
from alerter.core.totals import Totals
from alerter.history.report import report
from alerter.state import history
from alerter.state.state import State
from tests.support.accounting import epoch, grid_engine, load


def idle_hour(model, measured=3600, **more):
    job = EndedJob("1", 0, 3600, "ada", "", "", 3600, 4, 4, gpus=1, gpu_measured=measured, **more)
    job.gpu_model = model
    return Totals.of(job)


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("h100", 2.5),
        ("H100", 2.5),
        ("nvidia_a100_80gb", 2),
        ("a100_old", 1),  # its own name wins over a pattern
        ("v100", None),
        ("", None),
        ("a100,nvidia_a100_80gb", 2),
        ("a100,h100", None),
    ],
)
def test_a_gpu_costs_what_its_model_does(site, model, cost):
    site.configure(prices={"gpu_hour": {"H100": 2.5, "*a100*": 2, "a100_old": 1}})
    assert site.config.policy.prices.idle_cost(idle_hour(model)) == cost


@pytest.mark.parametrize("price", [1.5, {"default": 1.5, "h100": 9}])
def test_the_default_is_for_every_other_model(site, price):
    site.configure(prices={"gpu_hour": price})
    assert site.config.policy.prices.idle_cost(idle_hour("v100")) == 1.5


def test_only_measured_hours_have_a_cost():
    prices = Prices("USD", 0.5, {"default": 2})
    assert prices.idle_cost(idle_hour("h100", measured=0)) is None
    assert prices.idle_cost(idle_hour("h100", measured=1800)) == 1
    assert prices.idle_cost(idle_hour("h100", cpu_measured=3600, cpu_used=3600)) == 2 + 3 * 0.5


@pytest.mark.parametrize(
    ("prices", "complaint"),
    [
        ({"cpu_hour": "$0.02"}, '"$0.02" is not a price'),
        ({"gpu_hour": {"h100": -1}}, '"-1" is not a price'),
        ({"gpu_hour": {"h100": "2,50"}}, '"2,50" is not a price'),
        ({"gpu_hour": {"h100": 1, "H100": 2}}, '"H100" is repeated'),
        ({"currency": "EUR"}, "there is no price here"),
    ],
)
def test_a_bad_price_is_refused(site, prices, complaint):
    site.configure(prices=prices)
    assert complaint in site.run("report").err


def stored(site):
    with State(site.config.state, "orion") as state:
        return report([state]).total


def test_energy_is_of_the_measured_time_and_outlasts_accounting(story):
    story.start(
        gpu=["0%", "90%"], more={"gpu.power": ["60W", "400W for 30m, no data"]}, end=epoch(1)
    )
    story.run("70m")
    load(story.site, grid_engine(1, 3 / 3600, 1))
    assert stored(story.site).gpu_kwh == approx(0.06 + 0.2, rel=0.01)
    assert stored(story.site).power_measured == approx(1.5, rel=0.01)
    with State(story.site.config.state, "orion") as state:
        [job] = history.ended(state, 0, epoch(2))
    assert Totals.of(job).gpu_kwh == stored(story.site).gpu_kwh


def test_without_measured_power_there_is_no_energy(story):
    story.start(gpu="90%", end=epoch(0.25))
    story.run("25m")
    assert stored(story.site).gpu_kwh is None


@pytest.mark.parametrize("kind", ["slice", "share"])
def test_a_part_of_a_card_is_not_charged_the_whole_cards_power(story, kind):
    job = story.start(gpu="90%", more={"gpu.power": "300W"}, end=epoch(0.25))
    story.change(job, nodes=(Node("n1-0", 8, 8, gpus=(Gpu(0, kind=kind),)),))
    story.run("25m")
    assert stored(story.site).jobs == 1
    assert stored(story.site).gpu_kwh is None
