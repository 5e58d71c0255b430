"""The cost of a digest's idle hours, and its jobs' energy, in words."""

from alerter.core.memory.letters import Costs
from alerter.core.prices import Prices
from alerter.core.text import listed
from alerter.core.units import number


def money(amount: float, costs: Costs) -> str:
    """An amount in the currency that was set when the letter was written."""
    return Prices(costs.currency, None, {}).show(amount)


def cost_sentence(costs: Costs) -> str:
    """Names the hours with their cost, since hours that have no price are left out."""
    priced = {about: each for about, each in costs.idle.items() if round(each.cost, 2)}
    hours = [f"{number(it.hours)} unused {about.upper()}-hours" for about, it in priced.items()]
    total = money(sum(each.cost for each in priced.values()), costs)
    return f"At our prices, {listed(hours)} cost {total}." if priced else ""


def energy_sentence(costs: Costs) -> str:
    """Says what the GPUs drew, at work or idle, and for which hours that is known."""
    if costs.gpu_kwh is None:
        return ""
    drew = f"The GPUs drew {number(costs.gpu_kwh)} kWh"
    if not lacks_power(costs):
        return f"{drew}."
    return f"{drew} in the {number(costs.power_measured)} GPU-hours in which power was measured."


def lacks_power(costs: Costs) -> bool:
    """Whether power is unknown for more of the hours than a job's first and last minutes."""
    return costs.power_unmeasured > 0.05 * costs.power_measured
