"""The cache on disk, so that a restart fetches only the gap. Losing it costs only a backfill."""

import hashlib
import logging
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import DecodeError, Struct, json
from numpy.typing import NDArray
from pydantic import BaseModel

from alerter.core.metric import Per, per_of
from alerter.core.roster import Ints, Roster
from alerter.metrics.cache.cache import Cache
from alerter.metrics.cache.cached_metric import CachedMetric
from alerter.metrics.cache.recent import Chunk
from alerter.metrics.cache.silences import Silence

log = logging.getLogger(__name__)
_FORMAT = 2
# The settings of a source that decide what its numbers mean. A header can name another tenant.
_MEANING = (
    *("source", "url", "database", "retention_policy", "headers", "params"),
    *("interval", "lag", "hosts", "where", "host_tag", "gpu_tag"),
)
_DAMAGE = (
    *(OSError, ValueError, LookupError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, DecodeError),
)
_Chunks = dict[str, tuple[int, list[int]]]  # by statistic: the depth, and the chunks' numbers


class _Entry(Struct):
    """What is saved of one metric from one source."""

    end: int
    due: int  # the oldest interval that one of its rows lacks
    recents: _Chunks
    silences: list[tuple[int, int, int, int]] = []  # the first four fields of each `Silence`


def _identity(cache: Cache, metric: str) -> str:
    """A hash of the settings that give the saved numbers their meaning, and of nothing else."""
    section, cached = cache.section, cache.cached_metrics[metric]
    meaning = {
        "format": _FORMAT,
        "metric": metric,
        "source": {key: getattr(section, key) for key in _MEANING},
        "series": section.series[metric],
        "totals": [cached.whole, sorted(cached.stats)],
    }
    text = json.encode(meaning, enc_hook=_stated, order="sorted")
    return hashlib.sha256(text).hexdigest()[:16]


def _stated(section: BaseModel) -> dict[str, Any]:
    """Only the keys that were set, so that a new key with a default changes no identity."""
    keys = section.model_fields_set - {"misses_shared_memory"}  # that changes no number
    return {key: getattr(section, key) for key in keys}


def _rows(roster: Roster, per: Per) -> dict[str, int]:
    return {
        f"{key} {node.name} {node.host_cpus} {position} {gpu and gpu.index}": row
        for key, slot in roster.slots.items()
        for position, (row, node, gpu) in enumerate(roster.parts(slot, per))
    }


def save(path: Path, roster: Roster, caches: Sequence[Cache]) -> None:
    """Writes the caches to a new file, which then replaces the old one."""
    arrays: dict[str, Any] = {}
    cached_metrics = {}
    for cache in caches:
        for metric, cached in cache.cached_metrics.items():
            name = _identity(cache, metric)
            end = max(cache.end, int(cached.by_row["counted"].max(initial=0)))
            recents = {stat: (it.depth, list(it.chunks)) for stat, it in cached.recents.items()}
            due, spans = int(cached.by_row["due"].min(initial=end)), cached.silences.spans
            silences = [(it.first, it.last, it.noticed, it.asked) for it in spans]
            cached_metrics[name] = _Entry(end, due, recents, silences)
            for number, span in enumerate(spans):
                arrays[f"{name} silence {number}"] = np.stack((span.lacks_from, span.lacks_until))
            arrays |= {f"{name} {part}": array for part, array in cached.by_row.items()}
            for stat, recent in cached.recents.items():
                for number, chunk in recent.chunks.items():
                    arrays[f"{name} {stat} {number} column"] = chunk.column
                    arrays[f"{name} {stat} {number} values"] = chunk.values
    for part, value in (
        ("metrics", cached_metrics),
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


class SavedCache:
    """The file, opened and checked once. One that is missing or damaged holds nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[str, _Entry] = {}
        self._open = ExitStack()
        with self._tolerating_damage():
            self._arrays = self._open.enter_context(
                np.load(self._open.enter_context(path.open("rb")))
            )
            # Every checksum is tried first, as a part of a cache is worse than none.
            if self._arrays.zip.testzip():
                raise ValueError("it is damaged")
            self._entries = json.decode(self._arrays["metrics"].tobytes(), type=dict[str, _Entry])

    def gap_begins(self, caches: Sequence[Cache], now: float) -> float:
        """The time from which there is something to fetch once this has been restored."""
        begins = now
        for cache in caches:
            for metric in cache.cached_metrics:
                entry, deep = self._usable(cache, metric, now)
                begins = min(begins, entry.due * cache.interval if entry and deep else -np.inf)
        return begins

    def restore(self, roster: Roster, caches: Sequence[Cache], now: float) -> None:
        """Fills caches that have just admitted the roster, and closes the file."""
        with self._open, self._tolerating_damage():
            if not self._entries:
                return
            moves = {
                per: _moves(json.decode(self._arrays[per].tobytes()), _rows(roster, per))
                for per in roster.rows
            }
            for cache in caches:
                for metric, cached in cache.cached_metrics.items():
                    entry, deep = self._usable(cache, metric, now)
                    if entry:
                        name, recents = _identity(cache, metric), entry.recents if deep else None
                        _restore(cached, self._arrays, name, recents, *moves[per_of(metric)])
                        _restore_silences(cached, self._arrays, name, entry, *moves[per_of(metric)])

    def _usable(self, cache: Cache, metric: str, now: float) -> tuple[_Entry | None, bool]:
        """The entry unless it lies in the future, and whether it reaches far enough back."""
        entry = self._entries.get(_identity(cache, metric))
        if entry is None or entry.end > cache.end_at(now):
            return None, False
        recents = cache.cached_metrics[metric].recents.items()
        return entry, all(entry.recents.get(stat, (0,))[0] >= it.depth for stat, it in recents)

    @contextmanager
    def _tolerating_damage(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            pass
        except _DAMAGE:
            log.warning("the saved cache %s is of no use, so it is fetched anew", self.path)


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
    if recents is None:
        # A window has grown: the totals stand, and the recent values are fetched again.
        by_row["due"] = np.minimum(by_row["due"], cached.by_row["due"][new])
    else:
        for stat, recent in cached.recents.items():
            for number in recents[stat][1]:
                column = np.zeros(recent.width, np.int32)
                column[new] = saved[f"{name} {stat} {number} column"][old]
                recent.chunks[number] = Chunk(column, saved[f"{name} {stat} {number} values"])
    for part, values in by_row.items():
        cached.by_row[part][new] = values


def _restore_silences(
    cached: CachedMetric,
    saved: Mapping[str, NDArray[Any]],
    name: str,
    entry: _Entry,
    old: Ints,
    new: Ints,
) -> None:
    for number, numbers in enumerate(entry.silences):
        lacks = np.zeros((2, len(cached.by_row["due"])), np.int64)
        lacks[:, new] = saved[f"{name} silence {number}"][:, old]
        cached.silences.spans.append(Silence(*numbers, lacks[0], lacks[1]))
