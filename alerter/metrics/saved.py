"""The cache on disk, so that a restart fetches only the gap. Losing it costs only a backfill."""

import hashlib
import json
import logging
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alerter.core.metric import Per
from alerter.core.roster import Ints, Roster
from alerter.metrics.cache import Cache
from alerter.metrics.needs import per_of
from alerter.metrics.shelf import Shelf

log = logging.getLogger(__name__)
_FORMAT = 1
_MEANING = {"source", "url", "database", "retention_policy", "interval", "lag", "hosts", "where"}


def _name(cache: Cache, metric: str) -> str:
    """Differs whenever the saved numbers would mean something else."""
    section, shelf = cache.section, cache.shelves[metric]
    settings = [getattr(section, key) for key in sorted(_MEANING)]
    settings += section.headers, section.params  # they can name another tenant
    meaning = (_FORMAT, settings, section.host_tag, section.gpu_tag, section.series[metric])
    totals = shelf.whole, sorted(shelf.stats)
    return hashlib.sha256(repr((metric, meaning, totals)).encode()).hexdigest()[:16]


def _rows(roster: Roster, per: Per) -> dict[str, int]:
    return {
        f"{key} {node.name} {position} {gpu and gpu.index}": row
        for key, slot in roster.slots.items()
        for position, (row, node, gpu) in enumerate(roster.parts(slot, per))
    }


def save(path: Path, roster: Roster, caches: Sequence[Cache]) -> None:
    arrays: dict[str, Any] = {}
    ends = {}
    for cache in caches:
        for metric, shelf in cache.shelves.items():
            name = _name(cache, metric)
            ends[name] = max(cache.end, int(shelf.by_row["counted"].max(initial=0)))
            arrays |= {f"{name} {part}": array for part, array in shelf.by_row.items()}
            arrays |= {f"{name} {s} {ring.depth}": ring.values for s, ring in shelf.rings.items()}
    index = {"ends": ends, "rows": {per: _rows(roster, per) for per in roster.rows}}
    draft = path.with_name(path.name + ".new")
    try:
        with draft.open("wb") as file:
            np.savez(file, index=np.frombuffer(json.dumps(index).encode(), np.uint8), **arrays)
        draft.replace(path)
    except OSError as error:
        log.warning("cannot save the cache in %s: %s", path, error.strerror)
        if draft.is_file():
            draft.unlink()


def restore(path: Path, roster: Roster, caches: Sequence[Cache], now: float) -> None:
    """Into caches that have just admitted the roster."""
    try:
        with np.load(path) as saved:
            index = json.loads(saved["index"].tobytes())
            moves = {per: _moves(index["rows"][per], _rows(roster, per)) for per in roster.rows}
            for cache in caches:
                for metric, shelf in cache.shelves.items():
                    name = _name(cache, metric)
                    if index["ends"].get(name, np.inf) <= cache.end_at(now):
                        _restore(shelf, saved, name, *moves[per_of(metric)])
    except FileNotFoundError:
        pass
    except (OSError, ValueError, LookupError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
        log.warning("the saved cache %s is of no use, so it is fetched anew: %s", path, error)


def _moves(saved: Mapping[str, int], current: Mapping[str, int]) -> tuple[Ints, Ints]:
    pairs = np.array([(saved[key], row) for key, row in current.items() if key in saved], np.intp)
    old, new = pairs.reshape(-1, 2).T
    return old, new


def _restore(
    shelf: Shelf, saved: Mapping[str, NDArray[Any]], name: str, old: Ints, new: Ints
) -> None:
    """`due` is set last, so damage that shows halfway leaves these rows to the backfill."""
    by_row = {part: saved[f"{name} {part}"][old] for part in shelf.by_row}
    rings = {f"{name} {stat} {ring.depth}": ring for stat, ring in shelf.rings.items()}
    if all(key in saved for key in rings):
        for key, ring in rings.items():
            for line, kept in zip(ring.values, saved[key], strict=True):
                line[new] = kept[old]
    else:  # the windows have changed: the totals stand, and the rings are filled again
        by_row["due"] = np.minimum(by_row["due"], shelf.by_row["due"][new])
    for part, values in by_row.items():
        shelf.by_row[part][new] = values
