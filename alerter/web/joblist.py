"""The running jobs: filtered, sorted and paged."""

from functools import lru_cache
from typing import Any

import numpy as np
from werkzeug.exceptions import BadRequest

from alerter.core.roster import Floats, Ints, Mask
from alerter.core.rules.counts import count
from alerter.core.verdict import EXEMPT, LOW, Verdict
from alerter.web.access import NAMING, Viewer
from alerter.web.published import PublishedCycle
from alerter.web.table import chosen, order_of, page_of
from alerter.web.visit import Visit

FILTERS = ("user", "account", "partition")
_SORTS = ("waste", "job", "user", "account", "partition", "gpus", "cores", "mem", "elapsed")
_CORES_PER_GPU = 16  # what an idle GPU weighs


def job_list(visit: Visit) -> dict[str, Any]:
    cycle, viewer, query = visit.cycle, visit.viewer, visit.query
    key, falling = order_of(query, _SORTS, "-waste")
    if not viewer.sees_names and (key in NAMING or any(map(query.get, NAMING))):
        raise BadRequest("Names are hidden here, so nothing can be filtered or sorted by them.")
    wanted = visible(cycle, viewer)
    for field in FILTERS:
        if value := query.get(field, "").strip().casefold():
            names, codes = _coded(cycle, field)
            wanted &= np.array([name.casefold() == value for name in names], bool)[codes]
    counts, verdict = (
        count(cycle.verdicts[wanted]),
        chosen(query, "verdict", [it for it in Verdict if it]),
    )
    running = int(wanted.sum())
    if verdict:
        wanted &= cycle.verdicts == Verdict(verdict).code
    order = _order(cycle, key, falling)
    page = page_of(order[wanted[order]].tolist(), query)
    return {
        "running": running,
        "counts": counts,
        "filters": [name for name in FILTERS if viewer.sees_all or name not in NAMING],
        "verdict": verdict,
        "sort": (key, falling),
        "page": page,
        "rows": [_row(cycle, viewer, position) for position in page.items],
    }


def visible(cycle: PublishedCycle, viewer: Viewer) -> Mask:
    if viewer.admin:
        return np.ones(len(cycle.jobs), bool)
    users, codes = _coded(cycle, "user")
    own: Mask = np.array([user == viewer.name for user in users], bool)[codes]
    return own


@lru_cache(maxsize=len(FILTERS))
def _coded(cycle: PublishedCycle, field: str) -> tuple[list[str], Ints]:
    """The field's values in order, and each job's place among them."""
    values = [getattr(job, field) for job in cycle.jobs]
    names = sorted(set(values), key=str.casefold)
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places[value] for value in values], np.intp)


@lru_cache(maxsize=1)
def _ranks(cycle: PublishedCycle) -> Ints:
    orders = [job.order for job in cycle.jobs]
    return np.argsort(sorted(range(len(orders)), key=orders.__getitem__))


def _order(cycle: PublishedCycle, key: str, falling: bool) -> Ints:
    keys: list[Floats]
    if key == "waste":
        standing = (cycle.verdicts == LOW.code) * 1.0 - (cycle.verdicts == EXEMPT.code)
        keys = [_idle(cycle), standing]
    elif key in FILTERS:
        keys = [_coded(cycle, key)[1]]
    else:
        keys = [_ranks(cycle) if key == "job" else np.nan_to_num(cycle.facts[key])]
    return np.lexsort([_ranks(cycle), *(-each if falling else each for each in keys)])


def _idle(cycle: PublishedCycle) -> Floats:
    """In cores. What is not measured is not idle."""
    cores = cycle.facts["cores"] - cycle.use["cpu.cores"]
    gpus = cycle.facts["gpus"] * (1 - cycle.use["gpu.util"] / 100)
    idle: Floats = np.fmax(cores, 0) + _CORES_PER_GPU * np.fmax(gpus, 0)
    return idle


def _row(cycle: PublishedCycle, viewer: Viewer, position: int) -> dict[str, Any]:
    slot = cycle.slots[position]
    live = (it for it in cycle.plan.judgements.values() if not it.rule.shadow)
    return {
        "job": viewer.shown(cycle.jobs[position]),
        "verdict": Verdict.of(cycle.verdicts[position]),
        "rules": [it.rule.name for it in live if it.verdicts[slot] == LOW.code],
        "elapsed": float(cycle.facts["elapsed"][position]),
        "use": {name: float(figures[position]) for name, figures in cycle.use.items()},
    }
