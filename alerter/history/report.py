"""Use and waste over a period, and the rules' effect. `alerter report` and the web site show it.

    with State(config.state, config.cluster) as state:
        found = report([state], since, until, only=JobFilter(accounts=["physics"]))
    for user, totals in found.ranked("user")[:10]:
        totals.jobs, totals.gpu.held, totals.gpu.idle, totals.gpu.unmeasured, totals.gpu.util
    found.as_json(config.policy.prices)  # the JSON form

A job counts for the part of its run that lies in the period.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from typing import Any

from alerter.core.prices import Prices
from alerter.core.totals import Totals
from alerter.history.causes import CauseTotals, Followed, by_cause, of_each_job
from alerter.history.effect import Effect, Freed, add_effects
from alerter.history.trend import Periods, Trend, TrendRow
from alerter.state import history, log, sums
from alerter.state import running as running_jobs
from alerter.state.state import State
from alerter.state.sums import ALL_JOBS, JobFilter

GROUPS = ("user", "account", "partition", "cluster")
RESOURCES = {"cpu": "cpu_hours", "gpu": "gpu_hours", "mem": "mem_gb_hours"}
FOR_EVER = 2**40


@dataclass
class Report:
    """The totals of a period, also by group and over time, and the effect of each rule."""

    total: Totals = field(default_factory=Totals)
    groups: dict[str, dict[str, Totals]] = field(default_factory=dict)  # by group, then by name
    running: int = 0  # so many of the total's jobs have not ended
    running_at: float | None = None  # up to when they count
    unit: str = ""  # of the trend, if there is one
    trend: list[TrendRow] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    causes: list[CauseTotals] = field(default_factory=list)

    @property
    def freed(self) -> Freed:
        """What the rules freed, with each job once."""
        return Freed.by(self.effects)

    def ranked(self, group: str, resource: str = "") -> list[tuple[str, Totals]]:
        """Sorts a group by idle hours of that resource, or else of GPUs and then of CPUs."""
        order = [resource] if resource else ["gpu", "cpu"]

        def waste(entry: tuple[str, Totals]) -> tuple[list[float], str]:
            hours = [getattr(entry[1], name) for name in order]
            return [-each.idle for each in hours] + [-each.held for each in hours], entry[0]

        return sorted(self.groups[group].items(), key=waste)

    def as_json(self, prices: Prices | None, top: int | None = None) -> dict[str, Any]:
        """Returns the report as `report --json` prints it. These fields are public."""
        rows: dict[str, list[dict[str, Any]]] = {
            f"{group}s": [
                {group: name} | priced_fields(totals, prices)
                for name, totals in self.ranked(group)[:top]
            ]
            for group in self.groups
        }
        if self.unit:
            rows[f"{self.unit}s"] = [trend_fields(self.unit, row, prices) for row in self.trend]
        return {
            "currency": prices.currency if prices else None,
            "running_jobs": self.running,
            "total": priced_fields(self.total, prices),
            **rows,
            "rules": list(map(effect_fields, self.effects)),
            "freed": effect_fields(self.freed),
            "causes": [each.as_json() for each in self.causes],
        }


def fields(totals: Totals) -> dict[str, float | None]:
    """Returns the public fields. Used and idle hours are None where nothing was measured."""
    found: dict[str, float | None] = {"jobs": totals.jobs}
    for resource, name in RESOURCES.items():
        hours = getattr(totals, resource)
        found[name] = round(hours.held, 6)
        found[f"used_{name}"] = round(hours.used, 6) if hours.measured else None
        found[f"idle_{name}"] = round(hours.idle, 6) if hours.measured else None
        found[f"unmeasured_{name}"] = round(hours.unmeasured, 6)
    return found


def priced_fields(totals: Totals, prices: Prices | None) -> dict[str, Any]:
    """Returns the public fields of a report's row, which also has the cost and the energy."""
    cost = prices.idle_cost(totals) if prices else None
    return fields(totals) | _rounded({"idle_cost": cost, "gpu_kwh": totals.gpu_kwh})


def trend_fields(unit: str, row: TrendRow, prices: Prices | None) -> dict[str, Any]:
    """Returns the public fields of one day, week or month."""
    marks = {"partial": row.partial, "went_live": row.went_live}
    return {unit: row.period.isoformat()} | priced_fields(row.totals, prices) | marks


def effect_fields(effect: Effect | Freed) -> dict[str, Any]:
    """Returns the public fields of one rule's effect, or of what all rules freed."""
    return _rounded(asdict(effect))


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {name: round(it, 6) if isinstance(it, float) else it for name, it in values.items()}


def report(
    states: Iterable[State],
    since: float = 0,
    until: float = FOR_EVER,
    by: Sequence[str] = GROUPS,
    *,
    only: JobFilter = ALL_JOBS,
    running: bool = False,
    periods: Periods | None = None,
) -> Report:
    """Adds up the period's jobs in these states. Asking for fewer groups is quicker.

    `only` narrows every part of the report. With `running`, jobs that have not ended count too.
    With `periods` there is a trend.
    """
    found = Report(groups={group: defaultdict(Totals) for group in by})
    trend = Trend(periods, since, until) if periods else None
    effects: dict[tuple[str, bool], Effect] = {}
    causes: list[CauseTotals] = []
    for state in states:
        if by or not trend:
            for names, totals in sums.totals(state, since, until, by, only, running):
                found.total.add(totals)
                for group, name in zip(by, names, strict=True):
                    unnamed = group == "cluster" and not name
                    found.groups[group][str(state.path) if unnamed else name].add(totals)
        if trend:
            trend.add(state, only, running)
        if running and (count := sums.count_running(state, since, until, only)):
            found.running += count
            times = found.running_at, state.note(running_jobs.MEASURED_AT)
            found.running_at = min(filter(None, times), default=None)
        wanted = cache(partial(_is_wanted, state, only))
        add_effects(effects, state, since, until, wanted)
        entries = (it for it in log.entries(state, since, until) if it.job and wanted(it.job))
        causes += of_each_job(entries, partial(_follow, state), since, until)
    if trend:
        found.unit, found.trend = trend.periods.unit, trend.rows()
        if not by:  # which spares a second pass over the history
            for row in found.trend:
                found.total.add(row.totals)
    found.groups = {group: dict(totals) for group, totals in found.groups.items()}
    found.effects, found.causes = [effects[key] for key in sorted(effects)], by_cause(causes)
    return found


def _is_wanted(state: State, only: JobFilter, key: str) -> bool:
    """A job of which nothing is known any more fits no filter."""
    if only == ALL_JOBS:
        return True
    if job := history.run_of(state, key):
        return only.fits(job)
    versions = state.runs_named(key.rpartition("@")[0]).get(key)
    return only.fits(versions[-1][1]) if versions else False


def _follow(state: State, key: str) -> Followed:
    if job := history.run_of(state, key) or running_jobs.run_of(state, key):
        totals = Totals.of(job)
        return Followed(state.events(key), job.end, totals.gpu.idle, totals.cpu.idle)
    # Nothing was added up for it, so only the time up to its last notice is proven.
    events = state.events(key)
    return Followed(events, max((event.at for event in events), default=0))
