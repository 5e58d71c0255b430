"""The running jobs: filtered, sorted and paged."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from werkzeug.exceptions import BadRequest

from alerter.core.roster import Floats, Ints, Mask
from alerter.core.verdict import EXEMPT, LOW
from alerter.web.access import NAMING, Viewer
from alerter.web.joblist.steady import KeptOrders
from alerter.web.joblist.tiles import CODES, SHADOW, Tiles, tiles_of
from alerter.web.joblist.told import Told, notices_of
from alerter.web.names import NameFilter, name_filter, natural
from alerter.web.published import PublishedCycle
from alerter.web.table import chosen, order_of, page_of
from alerter.web.visit import Visit

_FILTERS = ("user", "account", "partition", "node")
_SORTS = ("waste", "job", "user", "account", "partition", "gpus", "cores", "mem", "elapsed")
_VERDICTS = sorted(CODES, key=lambda name: CODES[name] or len(CODES))  # with "none" last
_CORES_PER_GPU = 16  # what an idle GPU weighs
_kept_orders = KeptOrders()


def job_list(visit: Visit) -> dict[str, Any]:
    """One page of the running jobs that the viewer may see and the query asks for."""
    cycle, viewer, query = visit.cycle, visit.viewer, visit.query
    key, falling = order_of(query, _SORTS, "-waste")
    if not viewer.sees_names and (key in NAMING or any(map(query.get, NAMING))):
        raise BadRequest("Names are hidden here, so nothing can be filtered or sorted by them.")
    verdict, told = chosen(query, "verdict", _VERDICTS), chosen(query, "told", list(Told))
    wanted, filters = _filtered(visit)
    if told:
        positions = notices_of(cycle).by_position
        fitting = [at for at in positions if positions[at].told == told and _shows(viewer, told)]
        wanted &= _mask(cycle, fitting)
    tiles = tiles_of(cycle, viewer)
    counts = tiles.count(wanted)
    if verdict:
        wanted &= tiles.codes == CODES[verdict]
    order = _order(cycle, tiles, key, falling)
    keys, order_id = _steady(visit, [cycle.keys[at] for at in order[wanted[order]].tolist()])
    page = page_of(keys, query)
    shown = [cycle.positions_by_key[it] for it in page.items if it in cycle.positions_by_key]
    seen = visible(cycle, viewer)
    return {
        "running": sum(counts.values()),
        "counts": counts,
        "filters": [it for it in filters if viewer.sees_others or it.field not in NAMING],
        "verdict": verdict,
        "told": told,
        "told_choices": [it for it in Told if _shows(viewer, it)],
        "sort": (key, falling),
        "page": page,
        "order": order_id,
        "order_is_earlier": order_id != _order_id(cycle),
        "order_is_lost": query.get("order", order_id) != order_id,
        "rows": _rows(visit, tiles, [position for position in shown if seen[position]]),
    }


def visible(cycle: PublishedCycle, viewer: Viewer) -> Mask:
    """By position: whether the viewer may see the job."""
    if viewer.admin:
        return np.ones(len(cycle.jobs), bool)
    positions = list(_by_name(cycle, "user").get(viewer.name, ()))
    for account, own in _by_name(cycle, "account").items():
        if viewer.sponsors(account):
            positions += own
    return _mask(cycle, positions)


def _shows(viewer: Viewer, told: str) -> bool:
    return viewer.admin or told != Told.SHADOW


def _mask(cycle: PublishedCycle, positions: list[int]) -> Mask:
    mask = np.zeros(len(cycle.jobs), bool)
    mask[positions] = True
    return mask


def _filtered(visit: Visit) -> tuple[Mask, list[NameFilter]]:
    """The jobs that fit the filters by name. Only names of visible jobs are ever shown."""
    cycle, filters = visit.cycle, []
    seen = visible(cycle, visit.viewer)
    wanted, allowed = seen.copy(), set(seen.nonzero()[0].tolist())
    for field in _FILTERS:
        by_name = _by_name(cycle, field)
        names = [name for name, own in by_name.items() if not allowed.isdisjoint(own)]
        filters.append(found := name_filter(field, visit.query.get(field, ""), names))
        if found.typed:
            wanted &= _mask(cycle, [at for name in found.matches for at in by_name[name]])
    return wanted, filters


@lru_cache(maxsize=len(_FILTERS))
def _by_name(cycle: PublishedCycle, field: str) -> dict[str, list[int]]:
    """The field's values in order, each with the positions of its jobs."""
    found = defaultdict(list)
    for position, job in enumerate(cycle.jobs):
        for name in [it.name for it in job.nodes] if field == "node" else [getattr(job, field)]:
            found[name].append(position)
    return {name: found[name] for name in sorted(found, key=natural)}


@lru_cache(maxsize=1)
def _ranks(cycle: PublishedCycle) -> Ints:
    orders = [job.order for job in cycle.jobs]
    return np.argsort(sorted(range(len(orders)), key=orders.__getitem__))


def _order(cycle: PublishedCycle, tiles: Tiles, key: str, falling: bool) -> Ints:
    keys: list[Floats]
    if key == "waste":
        first_to_last = [tiles.codes == code for code in (LOW.code, CODES[SHADOW], EXEMPT.code)]
        gpus, cores = (np.nan_to_num(cycle.idle_hours[name]) for name in ("gpus", "cores"))
        keys = [cores + _CORES_PER_GPU * gpus, np.select(first_to_last, [2, 1, -1])]
    elif key in _FILTERS:
        keys = [np.zeros(len(cycle.jobs))]
        for place, positions in enumerate(_by_name(cycle, key).values()):
            keys[0][positions] = place
    else:
        keys = [_ranks(cycle) if key == "job" else np.nan_to_num(cycle.facts[key])]
    return np.lexsort([_ranks(cycle), *(-each if falling else each for each in keys)])


def _order_id(cycle: PublishedCycle) -> str:
    return f"{cycle.at:.0f}"


def _steady(visit: Visit, present: list[str]) -> tuple[Sequence[str], str]:
    """The list that the reader began to page through, or else the present one, and its id."""
    query = visit.query
    asked = sorted((key, query[key]) for key in query if key not in ("page", "order"))
    name = (visit.cycle.config.state, visit.viewer, *(it for it in asked if it[1]))
    order_id = query.get("order", "")
    if (keys := _kept_orders.get((order_id, name))) is None:
        keys, order_id = present, _order_id(visit.cycle)
    if page_of(keys, query).pages > 1:
        _kept_orders.keep((order_id, name), keys)
    return keys, order_id


def _rows(visit: Visit, tiles: Tiles, positions: list[int]) -> list[dict[str, Any]]:
    cycle, viewer, notices = visit.cycle, visit.viewer, notices_of(visit.cycle)
    low = {at: _rules_that_find_low(cycle, at, tiles.of(at) == SHADOW) for at in positions}
    with visit.state() as state:
        causes = notices.causes(state, low)
    rows = []
    for position in positions:
        telling = notices.by_position.get(position)
        rows.append(
            {
                "job": viewer.shown(cycle.jobs[position]),
                "tile": tiles.of(position),
                "by_shadow_rule": tiles.codes[position] != cycle.verdicts[position],
                "rules": low[position],
                "causes": causes.get(position, []),
                "telling": telling if telling and _shows(viewer, telling.told) else None,
                "idle_hours": {name: float(it[position]) for name, it in cycle.idle_hours.items()},
                "elapsed": float(cycle.facts["elapsed"][position]),
                "use": {name: float(figures[position]) for name, figures in cycle.use.items()},
            }
        )
    return rows


def _rules_that_find_low(cycle: PublishedCycle, position: int, shadow: bool) -> list[str]:
    slot, judgements = cycle.slots[position], cycle.plan.judgements
    low = (it.rule for it in judgements.values() if it.verdicts[slot] == LOW.code)
    return [rule.name for rule in low if rule.shadow == shadow]
