"""Rules and figures as the pages put them."""

import math
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from alerter.core import units
from alerter.core.condition import WHOLE_JOB, Fact, Measure
from alerter.core.metric import METRICS
from alerter.core.text import counted, plain
from alerter.mail.entry import holds

_NOUNS = {
    "cpu.util": "CPU use",
    "cpu.cores": "number of busy cores",
    "mem.util": "memory use",
    "mem.used": "memory use",
    "gpu.util": "GPU use",
    "gpu.mem": "GPU memory use",
    "gpu.mem_util": "GPU memory use",
    "gpu.power": "GPU power",
    "elapsed": "run time",
    "time_left": "time left",
    "time_limit": "time limit",
    "cpus": "number of CPUs",
    "gpus": "number of GPUs",
    "nodes": "number of nodes",
    "mem": "allocated memory",
    "cpus_per_gpu": "number of CPUs per GPU",
    "mem_per_gpu": "memory per GPU",
    "gpus_per_node": "number of GPUs per node",
    "cpus_per_node": "number of CPUs per node",
}
_STATS = {"mean": "average", "max": "peak", "min": "lowest", "last": "latest", "p50": "median"}
_OPERATORS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least", "==": "exactly"}


def spoken(part: Fact | Measure) -> str:
    """One comparison, for a reader who does not know the rules' language."""
    name, kind = (
        (part.name, part.kind) if isinstance(part, Fact) else (part.metric.name, part.metric.kind)
    )
    claim = f"{_NOUNS.get(name, name)} is {_OPERATORS[part.op]} {units.show(part.value, kind)}"
    if isinstance(part, Fact):
        return f"the {claim}"
    words = [f"the {_STATS.get(part.stat, f'{part.stat[1:]}th percentile of the')} {claim}"]
    if part.window:
        words.append(
            f"over {'the whole job' if part.window == WHOLE_JOB else units.span(part.window)}"
        )
    if on := part.on:
        noun = "GPU" if on.per == "gpu" else "node"
        which: dict[float, str] = {0: f"any {noun}", 100: f"all {noun}s"}
        words.append(f"on {which.get(on.share, f'{on.share:g}% of the {noun}s')}")
    return " ".join(words)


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
