"""Rules and figures as the pages put them."""

import math
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from alerter.core import units
from alerter.core.metric import METRICS
from alerter.core.rules.spoken import spoken
from alerter.core.text import counted, plain
from alerter.mail.entry import holds


def link(query: Mapping[str, str], changes: Mapping[str, object]) -> str:
    """This page with another query. Any change but of the page leads to the first."""
    wanted = {key: query[key] for key in query if key != "page"} | dict(changes)
    return "?" + urlencode({key: value for key, value in wanted.items() if value})


def _figure(value: float, metric: str) -> str:
    return units.show(value, METRICS[metric].kind)


def _share(part: float, whole: float) -> float:
    return round(min(100 * part / whole, 100), 1) if whole and part > 0 else 0


FOR_TEMPLATES: dict[str, Any] = {
    "counted": counted,
    "figure": _figure,
    "holds": holds,
    "known": math.isfinite,
    "number": units.number,
    "plain": plain,
    "share": _share,
    "size": units.size,
    "span": units.span,
    "spoken": spoken,
}
