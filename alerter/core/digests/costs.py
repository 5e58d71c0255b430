"""Adds up the cost of a letter's idle hours, and the energy of its jobs."""

from dataclasses import replace

from alerter.core.ended_job import EndedJob
from alerter.core.memory.letters import Costs, PricedHours
from alerter.core.prices import Prices
from alerter.core.totals import ResourceHours, Totals
from alerter.core.units import HOUR


class CostTally:
    """Collects the jobs of one letter."""

    def __init__(self) -> None:
        self._totals, self._gpu_hours = Totals(), 0.0

    def add(self, job: EndedJob, counted: EndedJob) -> None:
        """Adds a job. Its excused time has no cost, but its energy is known only as a whole."""
        self._totals.add(Totals.of(counted))
        self._gpu_hours += job.gpus * job.seconds / HOUR

    def costs(self, prices: Prices | None) -> Costs:
        """The result. Hours that have no price, or were not measured, are left out of it."""
        totals, idle = self._totals, {}
        if prices:
            if (cost := prices.idle_cost(replace(totals, cpu=ResourceHours()))) is not None:
                unpriced = sum(prices.unpriced(totals).values())
                idle["gpu"] = PricedHours(max(totals.gpu.idle - unpriced, 0), cost)
            if (cost := prices.idle_cost(Totals(cpu=totals.cpu))) is not None:
                idle["cpu"] = PricedHours(totals.cpu.idle, cost)
        return Costs(
            currency=prices.currency if prices else "",
            idle=idle,
            gpu_kwh=totals.gpu_kwh,
            power_measured=totals.power_measured,
            power_unmeasured=max(self._gpu_hours - totals.power_measured, 0),
        )
