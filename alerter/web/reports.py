"""Use and waste of ended jobs, and the rules' effect, as `alerter report` has them."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from alerter.core.totals import Totals
from alerter.core.units import DAY, MINUTE
from alerter.history.effect import SOON
from alerter.history.report import Report, report
from alerter.store.state import State
from alerter.web.access import NAMING
from alerter.web.table import chosen, page_of
from alerter.web.visit import Visit

_PERIODS = {"1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY, "365d": 365 * DAY}
_GROUPS = ("user", "account", "partition")
_RESOURCES = ("gpu", "cpu", "mem")
_FRESH = 10 * MINUTE  # a year's history takes seconds to add up, and the cycle waits to write
_adding = threading.Lock()


def report_page(visit: Visit) -> dict[str, Any]:
    viewer, query, config = visit.viewer, visit.query, visit.snapshot.config
    groups = [it for it in _GROUPS if viewer.sees_names or it not in NAMING]
    groups = groups if viewer.admin else ["user"]
    period, by = chosen(query, "period", _PERIODS, "7d"), chosen(query, "by", groups, groups[0])
    with _adding:
        found = _report(config.state, config.cluster, period, by, visit.snapshot.at // _FRESH)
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


@lru_cache(maxsize=len(_PERIODS) * len(_GROUPS))
def _report(path: Path, cluster: str, period: str, by: str, turn: float) -> Report:
    with State(path, cluster) as state:
        return report([state], turn * _FRESH - _PERIODS[period], by=[by])
