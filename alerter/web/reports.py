"""Use and waste, their trend and the rules' effect, as `alerter report --running` has them."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any, NamedTuple

from werkzeug.exceptions import BadRequest

from alerter.config.fields import moment
from alerter.core.selector import split_names
from alerter.core.units import DAY
from alerter.history import wording
from alerter.history.causes import HOW_COUNTED
from alerter.history.effect import shown_outcomes
from alerter.history.report import FOR_EVER, Report, report
from alerter.history.trend import UNITS, Periods
from alerter.state.state import State
from alerter.state.sums import JobFilter
from alerter.web.access import NAMING
from alerter.web.published import PublishedCycle
from alerter.web.table import chosen, page_of
from alerter.web.trend import chart
from alerter.web.visit import Visit

_PERIODS = {"1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY, "365d": 365 * DAY}
_GROUPS = ("user", "account", "partition")
_RESOURCES = ("gpu", "cpu", "mem")
_LONGEST_BY = {"day": 45 * DAY, "week": 400 * DAY}  # unless the viewer chooses
_LATEST = 1e10  # as for the command's times
_KEPT = 100  # times as long as it took to add up
_MOST_KEPT = 64


@dataclass(frozen=True)
class _Question:
    """All that a report depends on, apart from the cycle."""

    state: Path
    period: str  # one of _PERIODS, or empty where the next two were chosen
    since: float
    until: float
    by: str
    periods: Periods
    only: JobFilter


class _Answer(NamedTuple):
    at: float
    kept_until: float
    report: Report


_kept: dict[_Question, _Answer] = {}
_adding = threading.Lock()


def report_page(visit: Visit) -> dict[str, Any]:
    """Returns the variables of the Reports page."""
    viewer, query, config = visit.viewer, visit.query, visit.cycle.config
    groups = [it for it in _GROUPS if viewer.sees_names or it not in NAMING]
    whose = _whose(visit)
    groups = ["user"] if whose == "own" else groups
    question = _question(visit, groups)
    found, prices = _report(visit.cycle, question), config.policy.prices
    held = [name for name in _RESOURCES if getattr(found.total, name).held]
    resource = chosen(query, "resource", _RESOURCES, next(iter(held), "cpu"))
    ranked = found.ranked(question.by, resource) if whose != "own" else []
    rows = [(name, totals) for name, totals in ranked if getattr(totals, resource).held]
    effects = found.effects if viewer.admin else []
    return {
        "whose": whose,
        "period": question.period,
        "periods": question.periods,
        "by": question.by,
        "groups": groups,
        "resource": resource,
        "found": found,
        "total": found.total,
        "held": held,
        "prices": prices,
        "wording": wording,
        "columns": wording.Columns(resource, found.total, prices),
        "chart": chart(found.trend, found.unit, resource),
        "page": page_of(rows, query, 25),
        "most": max((getattr(totals, resource).held for _, totals in rows), default=0),
        "effects": effects,
        "outcomes": shown_outcomes(effects),
        "causes": found.causes if viewer.admin else [],
        "how_counted": HOW_COUNTED,
    }


def _whose(visit: Visit) -> str:
    """Whose jobs are added up: "all", those of a sponsor's "accounts", or the viewer's "own"."""
    if visit.viewer.admin:
        return "all"
    if not visit.viewer.accounts:
        return "own"
    return chosen(visit.query, "whose", ["accounts", "own"], "accounts")


def _question(visit: Visit, groups: list[str]) -> _Question:
    query, config = visit.query, visit.cycle.config
    since, until = (_time(query, key, config.timezone) for key in ("since", "until"))
    period = "" if since or until else chosen(query, "period", _PERIODS, "7d")
    if since >= (until := until or FOR_EVER):
        raise BadRequest('"From" must be earlier than "Before".')
    length = _PERIODS.get(period) or min(until, visit.cycle.at) - since
    unit = next((unit for unit, longest in _LONGEST_BY.items() if length <= longest), "month")
    periods = Periods(chosen(query, "trend", UNITS, unit), config.timezone)
    by = chosen(query, "by", groups, groups[0])
    return _Question(config.state, period, since, until, by, periods, _jobs_shown(visit, groups))


def _time(query: Mapping[str, str], key: str, zone: tzinfo) -> float:
    """The time under that key, or 0 if there is none."""
    if not (text := query.get(key, "").strip()[:40]):
        return 0
    try:
        found = moment(text, zone)
    except ValueError as error:
        raise BadRequest(f"{key}: {error}.") from None
    if not 0 < found < _LATEST:
        raise BadRequest(f'{key}: "{text}" is too far from today.')
    return found


def _jobs_shown(visit: Visit, groups: list[str]) -> JobFilter:
    """An owner sees their own jobs. The query narrows those of an admin or a sponsor."""
    if (whose := _whose(visit)) == "own":
        return JobFilter(users=(visit.viewer.name,))
    given = {key: visit.query.get(key, "").strip() for key in _GROUPS}
    if any(text and key not in groups for key, text in given.items()):
        raise BadRequest("This site hides names, so it cannot filter by them.")
    users, accounts, partitions = (
        tuple(filter(None, split_names(text))) or None for text in given.values()
    )
    if whose == "accounts":
        accounts = tuple(filter(visit.viewer.sponsors, accounts or sorted(visit.viewer.accounts)))
    return JobFilter(users, accounts, partitions)


def _report(cycle: PublishedCycle, question: _Question) -> Report:
    """Anew after each cycle, unless the history is so large that this would keep us busy."""
    with _adding:
        answer = _kept.pop(question, None)
        if not answer or (answer.at != cycle.at and time.monotonic() > answer.kept_until):
            used = time.thread_time()
            since = cycle.at - _PERIODS[question.period] if question.period else question.since
            with State(question.state, cycle.config.cluster) as state:
                found = report(
                    [state],
                    since,
                    question.until,
                    [question.by],
                    only=question.only,
                    running=True,
                    periods=question.periods,
                )
            kept_until = time.monotonic() + _KEPT * (time.thread_time() - used)
            answer = _Answer(cycle.at, kept_until, found)
        _kept[question] = answer
        if len(_kept) > _MOST_KEPT:
            del _kept[next(iter(_kept))]  # the one that was asked for longest ago
    return answer.report
