"""What a site's hours cost. An hour that has no price, or was not measured, has no cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from alerter.core.totals import Totals
from alerter.core.units import number

DEFAULT = "default"


@dataclass(frozen=True)
class Prices:
    """None is a price that the site has not set."""

    currency: str
    cpu_hour: float | None
    gpu_hour: Mapping[str, float]  # by model or pattern, in lower case, and under "default"

    def of_gpu(self, models: str) -> float | None:
        """The price of a GPU-hour of a job that held these models, separated by commas.

        The history does not say how a job's hours divide among its models. So models with
        different prices give no price.
        """
        prices = set(map(self._of_model, models.lower().split(",")))
        return prices.pop() if len(prices) == 1 else None

    def _of_model(self, model: str) -> float | None:
        patterns = (name for name in self.gpu_hour if fnmatchcase(model, name))
        return self.gpu_hour.get(model if model in self.gpu_hour else next(patterns, DEFAULT))

    def idle_cost(self, totals: Totals, resource: str = "") -> float | None:
        """The cost of the idle CPU-hours and GPU-hours, or None if no measured hour has a price.

        For one ended job, pass `Totals.of(job)`. With a `resource`, only that one counts.
        """
        by_model = totals.gpu_idle_by_model if resource in ("", "gpu") else {}
        hours = [(self.of_gpu(models), idle) for models, idle in by_model.items()]
        if totals.cpu.measured and resource in ("", "cpu"):
            hours.append((self.cpu_hour, totals.cpu.idle))
        costs = [price * idle for price, idle in hours if price is not None]
        return sum(costs) if costs else None

    def unpriced(self, totals: Totals) -> dict[str, float]:
        """The idle GPU-hours that `idle_cost` leaves out, by model."""
        by_model = totals.gpu_idle_by_model.items()
        return {models: idle for models, idle in by_model if idle and self.of_gpu(models) is None}

    def show(self, cost: float) -> str:
        """Words a cost: `7.50 USD`, or from 100 on without cents."""
        return f"{f'{cost:.2f}' if cost < 100 else number(cost)} {self.currency}".strip()
