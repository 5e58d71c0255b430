"""Rules and figures as the pages put them."""

import math
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Any
from urllib.parse import urlencode

from alerter.core import units
from alerter.core.memory.diagnosis import Cause
from alerter.core.metric import METRICS
from alerter.core.rules.spoken import spoken
from alerter.core.text import capitalised, counted, plain
from alerter.history.causes import NO_CAUSE
from alerter.mail.entry import holds

_PAGING = ("page", "map", "order")
_CAUSES: dict[str, str] = {
    NO_CAUSE: "No cause was named",
    Cause.IDLE_SESSION: "Session left open",
    Cause.PAUSES: "Long pauses",
    Cause.PART_STOPPED: "A part has stopped",
    Cause.SPINNING: "GPUs only wait",
    Cause.NEVER_STARTED: "Never started work",
    Cause.STOPPED: "Stopped working",
    Cause.FIRST_NODE_ONLY: "Only one node works",
    Cause.TOO_MANY_GPUS: "Too many GPUs",
    Cause.CPU_PHASE: "Only CPUs work now",
    Cause.GPU_NOT_USED: "GPU not used",
    Cause.STARVED: "GPUs wait for CPUs",
    Cause.SERIAL: "Uses one core",
    Cause.EXCESS_MEMORY: "Too much memory",
}


def link(query: Mapping[str, str], changes: Mapping[str, object]) -> str:
    """A link to this page with a changed query. It leads to page 1, unless it names a page."""
    wanted = {key: query[key] for key in query if key not in _PAGING} | dict(changes)
    return "?" + urlencode({key: value for key, value in wanted.items() if value})


def short_time(moment: float, now: float, zone: tzinfo) -> str:
    """As in "14:05" for today, and "4 Jan 14:05" for another day."""
    then = datetime.fromtimestamp(moment, zone)
    today = then.date() == datetime.fromtimestamp(now, zone).date()
    return f"{then:%H:%M}" if today else f"{then.day} {then:%b %H:%M}"


def _figure(value: float, metric: str) -> str:
    return units.show(value, METRICS[metric].kind)


def amount(value: float, metric: str) -> str:
    """A value of that metric with its unit, as in "2 cores"."""
    figure = _figure(value, metric)
    if metric == "cpu.cores":
        return f"{figure} {'core' if figure == '1' else 'cores'}"
    return figure


def without_store_name(cause: str) -> str:
    """The cause of an `unknown`, without the name of a metric store that failed."""
    return "a metric store failed" if cause.endswith(" failed") else cause


def _share(part: float, whole: float) -> float:
    return round(min(100 * part / whole, 100), 1) if whole and part > 0 else 0


FOR_TEMPLATES: dict[str, Any] = {
    "amount": amount,
    "capitalised": capitalised,
    "counted": counted,
    "cause_in_words": _CAUSES.__getitem__,
    "figure": _figure,
    "holds": holds,
    "known": math.isfinite,
    "number": units.number,
    "plain": plain,
    "share": _share,
    "size": units.size,
    "span": units.span,
    "spoken": spoken,
    "without_store_name": without_store_name,
}
