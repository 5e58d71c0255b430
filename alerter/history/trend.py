"""A period's totals for each day, week or month of the site's calendar."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from alerter.core.totals import Totals
from alerter.state import effects, sums
from alerter.state.state import State
from alerter.state.sums import JobFilter

UNITS = ("day", "week", "month")


@dataclass(frozen=True)
class Periods:
    """Days, weeks from Monday, or months. Each is known by its first date."""

    unit: str
    zone: tzinfo

    def containing(self, moment: float) -> date:
        """The period in which that time lies."""
        day = datetime.fromtimestamp(moment, self.zone).date()
        days_into = {"day": 0, "week": day.weekday(), "month": day.day - 1}
        return day - timedelta(days_into[self.unit])

    def after(self, period: date) -> date:
        """The next period."""
        if self.unit == "month":
            return (period + timedelta(31)).replace(day=1)
        return period + timedelta(7 if self.unit == "week" else 1)

    def start(self, period: date) -> float:
        """When it begins. A change of the clocks makes a day longer or shorter."""
        return datetime.combine(period, time(), self.zone).timestamp()

    def covering(self, since: float, until: float) -> Iterator[date]:
        """The periods that lie, at least in part, in that span. There is always one."""
        yield (period := self.containing(since))
        while self.start(period := self.after(period)) < until:
            yield period


@dataclass(frozen=True)
class TrendRow:
    """One day, week or month."""

    period: date
    totals: Totals  # each job is counted in the first row in which it ran
    partial: bool  # the report, or the history, covers only a part of it
    went_live: list[str]


class Trend:
    """Adds up states period by period. It has no rows for times before or after their history."""

    def __init__(self, periods: Periods, since: float, until: float) -> None:
        self.periods, self._since, self._until = periods, since, until
        self._totals: dict[date, Totals] = defaultdict(Totals)
        self._covered: list[float] = []
        self._went_live: dict[date, set[str]] = defaultdict(set)

    def add(self, state: State, only: JobFilter, running: bool) -> None:
        """Adds a state's ended jobs, and with `running` also its running ones."""
        for at, rule in effects.went_live(state):
            if self._since <= at < self._until:
                self._went_live[self.periods.containing(at)].add(rule)
        if not (extent := sums.extent(state, running)):
            return
        since, until = max(self._since, extent[0]), min(self._until, extent[1])
        if since < until:
            self._covered += since, until
            periods = list(self.periods.covering(since, until))
            edges = [since, *map(self.periods.start, periods[1:]), until]
            for number, totals in sums.between(state, edges, only, running):
                self._totals[periods[number]].add(totals)

    def rows(self) -> list[TrendRow]:
        """The rows, oldest first. A period without jobs between two others has one too."""
        if not self._covered:
            return []
        periods, since, until = self.periods, min(self._covered), max(self._covered)
        return [
            TrendRow(
                period,
                self._totals[period],
                periods.start(period) < since or until < periods.start(periods.after(period)),
                sorted(self._went_live[period]),
            )
            for period in periods.covering(since, until)
        ]
