"""The figures and sentences that `alerter report` and the Reports page share."""

from datetime import date

from alerter.core.prices import Prices
from alerter.core.text import counted, plain
from alerter.core.totals import Totals
from alerter.core.units import number
from alerter.history.effect import Freed

SHADOW = "A shadow rule mails nobody and frees nothing: its row shows what happens without a mail."


class Columns:
    """The figures of one resource in a table. Cost and energy are there if the total has them."""

    def __init__(self, resource: str, total: Totals, prices: Prices | None) -> None:
        self._resource = resource
        self._prices = prices if prices and prices.idle_cost(total, resource) is not None else None
        self._energy = resource == "gpu" and total.gpu_kwh is not None
        self.labels = ["Held", "Used", "Idle", "Unmeasured", "Use"]
        self.labels += ["Idle cost"] if self._prices else []
        self.labels += ["kWh"] if self._energy else []

    def cells(self, totals: Totals, unknown: str) -> list[str]:
        """One row's figures. `unknown` stands for what was not measured or has no price."""
        hours = getattr(totals, self._resource)
        if hours.util is None:
            cells = [number(hours.held), unknown, unknown, number(hours.unmeasured), unknown]
        else:
            amounts = hours.held, hours.used, hours.idle, hours.unmeasured
            cells = [*map(number, amounts), f"{hours.util:.0f}%"]
        if self._prices:
            cost = self._prices.idle_cost(totals, self._resource)
            cells.append(unknown if cost is None else self._prices.show(cost))
        if self._energy:
            cells.append(unknown if totals.gpu_kwh is None else number(totals.gpu_kwh))
        return cells


def period_name(period: date, unit: str) -> str:
    """A day or a week by its first date, or a month as 2027-01."""
    return f"{period:%Y-%m}" if unit == "month" else period.isoformat()


def cost_and_energy(total: Totals, prices: Prices | None) -> list[str]:
    """Says what the idle hours cost and what the GPUs drew, and what each figure leaves out."""
    sentences = []
    if prices and (cost := prices.idle_cost(total)) is not None:
        sentences.append(f"The idle hours cost {prices.show(cost)}.")
        if prices.cpu_hour is None and total.cpu.idle:
            sentences.append("CPU-hours have no price.")
    if prices and (unpriced := prices.unpriced(total)):
        names = (plain(it, 40).replace(",", " with ") or "unknown model" for it in sorted(unpriced))
        hours = number(sum(unpriced.values()))
        sentences.append(f"{hours} idle GPU-hours have no price: {', '.join(names)}.")
    if total.gpu_kwh is not None:
        sentences.append(
            f"The GPUs drew {number(total.gpu_kwh)} kWh, at work or idle, in the "
            f"{number(total.power_measured)} of {number(total.gpu.held)} GPU-hours whose power "
            "was measured."
        )
    return sentences


def freed(total: Freed) -> str:
    """Says what all rules freed, and why that is an upper bound."""
    if not total.jobs:
        return "Freed in all: nothing. No job counts as cancelled, or as ended soon after a mail."
    text = (
        f"Freed in all: at most {number(total.gpu_hours_at_most)} GPU-hours and "
        f"{number(total.cpu_hours_at_most)} CPU-hours, from {counted(total.jobs, 'job')}. That is "
        "an upper bound: what was left of the time limits of the jobs that were cancelled or ended "
        "soon. Each job counts once, under the rule that acted."
    )
    if total.without_limit:
        text += f" Left out for want of a time limit: {counted(total.without_limit, 'job')}."
    return text
