"""The cache on disk, so that a restart fetches only the gap. Losing it costs only a backfill."""

import hashlib
import logging
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import DecodeError, Struct, json
from numpy.typing import NDArray

from alerter.core.metric import Per
from alerter.core.roster import Ints, Roster
from alerter.metrics.cache.cache import Cache
from alerter.metrics.cache.cached_metric import CachedMetric
from alerter.metrics.cache.needs import per_of
from alerter.metrics.cache.recent import Chunk

log = logging.getLogger(__name__)
_FORMAT = 1
_MEANING = {"source", "url", "database", "retention_policy", "interval", "lag", "hosts", "where"}
_DAMAGE = (
    *(OSError, ValueError, LookupError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, DecodeError),
)
_Chunks = dict[str, tuple[int, list[int]]]  # by statistic: the depth, and the stretches' numbers


class _Entry(Struct):
    """Of one shelf."""

    end: int
    due: int  # the oldest interval that one of its rows lacks
    recents: _Chunks


def _name(cache: Cache, metric: str) -> str:
    """Differs whenever the saved numbers would mean something else."""
    section, cached = cache.section, cache.cached_metrics[metric]
    settings = [getattr(section, key) for key in sorted(_MEANING)]
    settings += section.headers, section.params  # they can name another tenant
    meaning = (_FORMAT, settings, section.host_tag, section.gpu_tag, section.series[metric])
    totals = cached.whole, sorted(cached.stats)
    return hashlib.sha256(repr((metric, meaning, totals)).encode()).hexdigest()[:16]


def _rows(roster: Roster, per: Per) -> dict[str, int]:
    return {
        f"{key} {node.name} {node.host_cpus} {position} {gpu and gpu.index}": row
        for key, slot in roster.slots.items()
        for position, (row, node, gpu) in enumerate(roster.parts(slot, per))
    }


def save(path: Path, roster: Roster, caches: Sequence[Cache]) -> None:
    arrays: dict[str, Any] = {}
    cached_metrics = {}
    for cache in caches:
        for metric, cached in cache.cached_metrics.items():
            name = _name(cache, metric)
            end = max(cache.end, int(cached.by_row["counted"].max(initial=0)))
            recents = {stat: (it.depth, list(it.chunks)) for stat, it in cached.recents.items()}
            cached_metrics[name] = _Entry(end, int(cached.by_row["due"].min(initial=end)), recents)
            arrays |= {f"{name} {part}": array for part, array in cached.by_row.items()}
            for stat, recent in cached.recents.items():
                for number, chunk in recent.chunks.items():
                    arrays[f"{name} {stat} {number} column"] = chunk.column
                    arrays[f"{name} {stat} {number} values"] = chunk.values
    for part, value in (
        ("shelves", cached_metrics),
        *((per, _rows(roster, per)) for per in roster.rows),
    ):
        arrays[part] = np.frombuffer(json.encode(value), np.uint8)
    draft = path.with_name(path.name + ".new")
    try:
        with draft.open("wb") as file:
            np.savez(file, **arrays)
        draft.replace(path)
    except OSError as error:
        log.warning("cannot save the cache in %s: %s", path, error.strerror)
        if draft.is_file():
            draft.unlink()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Mapping[str, NDArray[Any]], dict[str, _Entry]]]:
    """Every checksum is tried first: a part of a cache is worse than none."""
    with path.open("rb") as file, np.load(file) as saved:
        if saved.zip.testzip():
            raise ValueError("it is damaged")
        yield saved, json.decode(saved["shelves"].tobytes(), type=dict[str, _Entry])


def _usable(
    entries: Mapping[str, _Entry], cache: Cache, metric: str, now: float
) -> tuple[_Entry | None, bool]:
    """The entry unless it lies in the future, and whether its rings are deep enough."""
    entry = entries.get(_name(cache, metric))
    if entry is None or entry.end > cache.end_at(now):
        return None, False
    recents = cache.cached_metrics[metric].recents.items()
    return entry, all(entry.recents.get(stat, (0,))[0] >= recent.depth for stat, recent in recents)


def gap_begins(path: Path, caches: Sequence[Cache], now: float) -> float:
    """From when on there is something to fetch, if the saved cache is restored."""
    try:
        with _opened(path) as (_, entries):
            begins = now
            for cache in caches:
                for metric in cache.cached_metrics:
                    entry, deep = _usable(entries, cache, metric, now)
                    begins = min(begins, entry.due * cache.interval if entry and deep else -np.inf)
            return begins
    except _DAMAGE:
        return -np.inf  # `restore` says why


def restore(path: Path, roster: Roster, caches: Sequence[Cache], now: float) -> None:
    """Into caches that have just admitted the roster."""
    try:
        with _opened(path) as (saved, entries):
            moves = {
                per: _moves(json.decode(saved[per].tobytes()), _rows(roster, per))
                for per in roster.rows
            }
            for cache in caches:
                for metric, cached in cache.cached_metrics.items():
                    entry, deep = _usable(entries, cache, metric, now)
                    if entry:
                        name, recents = _name(cache, metric), entry.recents if deep else None
                        _restore(cached, saved, name, recents, *moves[per_of(metric)])
    except FileNotFoundError:
        pass
    except _DAMAGE:
        log.warning("the saved cache %s is of no use, so it is fetched anew", path)


def _moves(saved: Mapping[str, int], current: Mapping[str, int]) -> tuple[Ints, Ints]:
    pairs = np.array([(saved[key], row) for key, row in current.items() if key in saved], np.intp)
    old, new = pairs.reshape(-1, 2).T
    return old, new


def _restore(
    cached: CachedMetric,
    saved: Mapping[str, NDArray[Any]],
    name: str,
    recents: _Chunks | None,
    old: Ints,
    new: Ints,
) -> None:
    """`due` is set last, so a failure halfway leaves these rows to the backfill."""
    by_row = {part: saved[f"{name} {part}"][old] for part in cached.by_row}
    if recents is None:  # a window has grown: the totals stand, and the rings are filled again
        by_row["due"] = np.minimum(by_row["due"], cached.by_row["due"][new])
    else:
        for stat, recent in cached.recents.items():
            for number in recents[stat][1]:
                column = np.zeros(recent.width, np.int32)
                column[new] = saved[f"{name} {stat} {number} column"][old]
                recent.chunks[number] = Chunk(column, saved[f"{name} {stat} {number} values"])
    for part, values in by_row.items():
        cached.by_row[part][new] = values
