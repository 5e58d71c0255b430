"""The totals and the members of an account, in words and tables for the templates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from alerter.core.memory.letters import AccountPeriod, Costs, Letter, Member, Overview
from alerter.core.text import plain
from alerter.core.totals import ResourceHours
from alerter.core.units import number
from alerter.mail.costs import lacks_power, money

_MOST_MEMBERS = 25
_COMPARABLE = 0.8  # of the hours of both periods must be measured, to say that use has changed
_HOURS = {
    "gpu": "GPU-hours",
    "zero": "GPU-hours",
    "cpu": "CPU-hours",
    "mem": "GB-hours",
    "time": "CPU-hours asked",
}
_NAMES = {"gpu": "GPU", "cpu": "CPU", "mem": "Memory", "time": "Time limit"}
_NO_DATA = "no data"


@dataclass(frozen=True)
class Table:
    """The first column holds names, and the others numbers."""

    header: list[str]
    rows: list[list[str]]

    @property
    def lines(self) -> list[str]:
        """The table as aligned text."""
        rows = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            "   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for name, *cells in rows
        ]


@dataclass(frozen=True)
class OverviewWords:
    """What a mail about an account has besides its worst jobs."""

    account: str
    title: str  # of the period: "January 2027", or its first and last day
    during: str  # the same within a sentence
    trend: str
    totals: Table
    note: str  # what is missing of the period before
    members: Table


def overview_words(letter: Letter, period: str, zone: tzinfo) -> OverviewWords | None:
    """Words the overview of a letter about an account. `period` is its dates in words."""
    if not (overview := letter.overview):
        return None
    periods = [overview.now, *filter(None, [overview.before])]
    if letter.calendar_month:
        names = [f"{datetime.fromtimestamp(each.since, zone):%B %Y}" for each in periods]
        title, during, earlier = names[0], f"in {names[0]}", f"in {names[-1]}"
    else:
        names = ["This period", "The one before"][: len(periods)]
        title, during, earlier = period, f"from {period}", "in the period before"
    return OverviewWords(
        account=plain(letter.account, 80),
        title=title,
        during=during,
        trend=_trend(overview, "gpu" if letter.about == "zero" else letter.about, earlier),
        totals=Table(["", *names], list(_totals(periods, letter.about))),
        note=_note(overview, zone),
        members=_members(overview.members, letter.about),
    )


def _trend(overview: Overview, about: str, earlier: str) -> str:
    if not overview.before:
        return ""
    now, before = overview.now.hours[about], overview.before.hours[about]
    if not all(0 < _COMPARABLE * hours.held <= hours.measured for hours in (now, before)):
        return ""
    use, was = round(now.util or 0), round(before.util or 0)
    if use == was:
        return f"{_NAMES[about]} use was {use}%, as {earlier}."
    return f"{_NAMES[about]} use was {use}%, {'up' if use > was else 'down'} from {was}% {earlier}."


def _note(overview: Overview, zone: tzinfo) -> str:
    no_records = "We have no records of the period before."
    if overview.known_from is None:
        return "" if overview.before else no_records
    first = datetime.fromtimestamp(overview.known_from, zone)
    begin_late = f"begin on {first.day} {first:%B}, so its totals may be too low."
    if overview.before:
        return f"Our records of the period before {begin_late}"
    return f"{no_records} Those of this period {begin_late}"


def _totals(periods: Sequence[AccountPeriod], topic: str) -> Iterator[list[str]]:
    """The rows for each resource that was held, with the letter's topic first."""
    yield ["Jobs", *(f"{each.jobs:,}" for each in periods)]
    for about in dict.fromkeys(("gpu" if topic == "zero" else topic, "gpu", "cpu")):
        hours = [each.hours[about] for each in periods]
        if not any(each.held for each in hours):
            continue
        yield [_HOURS[about], *(number(each.held) for each in hours)]
        yield ["  unused", *map(_idle, hours)]
        if about == "gpu" and topic == "zero":
            yield ["  on GPUs that did no work", *(_idle(each.hours["zero"]) for each in periods)]
        if any(map(_has_gap, hours)):
            yield ["  no data", *(number(each.unmeasured) for each in hours)]
        yield ["  use", *map(_use, hours)]
        if any(about in each.costs.idle for each in periods):
            yield ["  cost of unused", *(_cost(each, about) for each in periods)]
        if about == "gpu" and any(each.costs.gpu_kwh is not None for each in periods):
            yield ["  energy", *(_energy(each.costs, each.hours[about]) for each in periods)]


def _cost(period: AccountPeriod, about: str) -> str:
    hours = period.hours[about]
    if not (priced := period.costs.idle.get(about)):
        return "no price" if hours.measured else _use(hours)
    shown = money(priced.cost, period.costs)
    return f"at least {shown}" if priced.hours < 0.999 * hours.idle else shown


def _energy(costs: Costs, hours: ResourceHours) -> str:
    if costs.gpu_kwh is None:
        return _NO_DATA if hours.held else "-"
    return f"{'at least ' if lacks_power(costs) else ''}{number(costs.gpu_kwh)} kWh"


def _members(members: Sequence[Member], about: str) -> Table:
    shown = list(members)
    if len(shown) > _MOST_MEMBERS:
        shown, others = shown[: _MOST_MEMBERS - 1], shown[_MOST_MEMBERS - 1 :]
        shown.append(rest := Member(f"{len(others):,} others", sum(it.jobs for it in others)))
        for member in others:
            rest.hours.add(member.hours)
            rest.cpu.add(member.cpu)
    columns = {
        "Member": [plain(it.user, 24) for it in shown],
        "Jobs": [f"{it.jobs:,}" for it in shown],
        _HOURS[about]: [number(it.hours.held) for it in shown],
        "On idle GPUs" if about == "zero" else "Unused": [_idle(it.hours) for it in shown],
    }
    if any(_has_gap(it.hours) for it in shown):
        columns["No data"] = [number(it.hours.unmeasured) for it in shown]
    if about != "zero":
        columns["Use"] = [_use(it.hours) for it in shown]
    # The totals charge for unused CPU-hours too, which may be those of members without any GPU.
    if about != "cpu" and any(it.cpu.idle for it in shown):
        columns["Unused CPU-hours"] = [_idle(it.cpu) for it in shown]
    return Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def _has_gap(hours: ResourceHours) -> bool:
    return round(hours.unmeasured) > 0 and hours.unmeasured >= 0.01 * hours.held


def _idle(hours: ResourceHours) -> str:
    return number(hours.idle) if hours.measured or not hours.held else _NO_DATA


def _use(hours: ResourceHours) -> str:
    if hours.util is None:
        return _NO_DATA if hours.held else "-"
    return f"{hours.util:.0f}%"
