"""Use and waste of ended jobs, and the rules' effect, as `alerter report` has them."""

import threading
import time
from pathlib import Path
from typing import Any

from alerter.core.totals import Totals
from alerter.core.units import DAY
from alerter.history.effect import SOON
from alerter.history.report import Report, report
from alerter.state.state import State
from alerter.web.access import NAMING
from alerter.web.published import PublishedCycle
from alerter.web.table import chosen, page_of
from alerter.web.visit import Visit

_PERIODS = {"1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY, "365d": 365 * DAY}
_GROUPS = ("user", "account", "partition")
_RESOURCES = ("gpu", "cpu", "mem")
_KEPT = 100  # times as long as it took to add up
_kept: dict[tuple[Path, str, str], tuple[float, float, Report]] = {}
_adding = threading.Lock()


def report_page(visit: Visit) -> dict[str, Any]:
    viewer, query = visit.viewer, visit.query
    groups = [it for it in _GROUPS if viewer.sees_names or it not in NAMING]
    groups = groups if viewer.admin else ["user"]
    period, by = chosen(query, "period", _PERIODS, "7d"), chosen(query, "by", groups, groups[0])
    found = _report(visit.cycle, period, by)
    total = found.total if viewer.admin else found.groups[by].get(viewer.name, Totals())
    held = [name for name in _RESOURCES if getattr(total, name).held]
    resource = chosen(query, "resource", _RESOURCES, next(iter(held), "cpu"))
    ranked = found.ranked(by, resource) if viewer.admin else []
    rows = [(name, it.jobs, hours) for name, it in ranked if (hours := getattr(it, resource)).held]
    return {
        "period": period,
        "by": by,
        "groups": groups,
        "resource": resource,
        "total": total,
        "held": held,
        "page": page_of(rows, query, 25),
        "most": max((hours.held for _, _, hours in rows), default=0),
        "effects": found.effects if viewer.admin else [],
        "soon": SOON,
    }


def _report(cycle: PublishedCycle, period: str, by: str) -> Report:
    """Anew after each cycle, unless the history is so large that this would keep us busy."""
    config = cycle.config
    with _adding:
        at, kept_until, found = _kept.get(key := (config.state, period, by), (None, 0, None))
        if not found or (at != cycle.at and time.monotonic() > kept_until):
            used = time.thread_time()
            with State(config.state, config.cluster) as state:
                found = report([state], cycle.at - _PERIODS[period], by=[by])
            _kept[key] = cycle.at, time.monotonic() + _KEPT * (time.thread_time() - used), found
    return found
