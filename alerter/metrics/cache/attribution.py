"""Whose is a sample? It counts for a job only if no other job could have caused it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat
from operator import itemgetter

import numpy as np

from alerter.core.hostlist import short_name
from alerter.core.job import Gpu, Job, Node
from alerter.core.metric import Per
from alerter.core.roster import Floats, Ints, Roster, grown
from alerter.metrics.cache.needs import TagLayout
from alerter.metrics.stores.query import Points, Tags

# A host; a host and a job's id; or a host and a card's index.
Location = str | tuple[str, str] | tuple[str, int]
_INDEX = re.compile(r"(?:[a-z/]*)([0-9]{1,4})", re.IGNORECASE)  # 3, nvidia3, card3
_short = lru_cache(maxsize=2**17)(short_name)


@dataclass(frozen=True)
class Owned:
    """The points that have an owner, one entry for each point and row."""

    point: Ints
    row: Ints
    part: Ints  # numbers the pairs of a series and a row
    part_row: Ints  # by that number
    part_series: Ints
    weight: Floats | None  # a row's share of a node's sum


class RowIndex:
    """The roster's rows by place, kept up to date with it."""

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        # Most entries hold one or two items, for which a tuple takes half the memory of a list.
        self._rows: dict[Per, dict[Location, tuple[int, ...]]] = {"node": {}, "gpu": {}}
        self._locations: dict[Per, dict[int, tuple[Location, ...]]] = {"node": {}, "gpu": {}}
        self._born: dict[Per, Ints] = {"node": np.zeros(0, int), "gpu": np.zeros(0, int)}
        self._gpus: dict[int, Gpu] = {}
        self._sliced: set[str] = set()  # hosts with MIG, where Slurm's indices are not the cards'

    def update(self) -> None:
        """Takes in the roster's new and freed rows."""
        for per, rows in self.roster.rows.items():
            changed = np.flatnonzero(grown(self._born[per], len(rows), 0) != rows.born)
            index, locations = self._rows[per], self._locations[per]
            for row in changed.tolist():
                for location in locations.pop(row, ()):
                    index[location] = tuple(other for other in index[location] if other != row)
                    if not index[location]:
                        del index[location]
            for slot in set(rows.slot[changed].tolist()) - {0}:
                for row, node, gpu in self.roster.parts(slot, per):
                    locations[row] = tuple(self._locations_of(row, self.roster[slot], node, gpu))
                    for location in locations[row]:
                        index[location] = (*index.get(location, ()), row)
            self._born[per] = rows.born.copy()

    def _locations_of(self, row: int, job: Job, node: Node, gpu: Gpu | None) -> list[Location]:
        host = _short(node.name)
        locations: list[Location] = [
            host,
            *((host, i) for i in {job.id, job.label, job.alias} if i),
        ]
        if gpu:
            self._gpus[row] = gpu
            if gpu.kind == "slice":
                self._sliced.add(host)
            elif gpu.kind == "card" and gpu.index is not None:
                locations.append((host, gpu.index))
        return locations

    def own(self, points: Points, layout: TagLayout, renamed: Mapping[str, str]) -> Owned:
        """Finds the row that each point belongs to, if only one job can have caused it."""
        roster, rows = self.roster, self.roster.rows[layout.per]
        candidates = self._candidates(points.keys, layout, renamed)
        counts = np.fromiter(map(len, candidates), np.intp, len(candidates))
        part_row = np.fromiter(chain.from_iterable(candidates), np.intp, counts.sum())
        part_series = np.repeat(np.arange(len(counts)), counts)
        # Each point once for each candidate, then only where the job was running.
        each = counts[points.series]
        point = np.repeat(np.arange(len(each)), each)
        offsets = (np.cumsum(counts) - counts)[points.series] - (np.cumsum(each) - each)
        part = np.arange(len(point)) + offsets[point]
        times, slot = points.times[point], rows.slot[part_row]
        held_from = np.maximum(roster.start[slot], rows.since[part_row])
        ran = (held_from[part] <= times) & (times < roster.end[slot][part])
        point, part = point[ran], part[ran]
        weight = None
        if layout.pooled:
            _, job, size = np.unique(
                part_series * len(roster) + slot, return_inverse=True, return_counts=True
            )
            weight = 1 / size[job][part]
        alone = np.bincount(point, weight, len(each))[point] < 1.5
        if layout.pooled:
            cards = [self._gpus[row].kind == "card" for row in part_row.tolist()]
            alone &= np.array(cards, bool)[part]
        point, part = point[alone], part[alone]
        weight = None if weight is None else weight[alone]
        return Owned(point, part_row[part], part, part_row, part_series, weight)

    def _candidates(
        self, keys: list[Tags], layout: TagLayout, renamed: Mapping[str, str]
    ) -> Sequence[Sequence[int]]:
        hosts = list(map(_short, map(itemgetter(0), keys)))
        hosts = [renamed.get(host, host) for host in hosts] if renamed else hosts
        find = self._rows[layout.per].get
        if layout.job is None and not layout.gpu:
            return [find(host, ()) for host in hosts]
        if layout.job is None:
            if len(layout.gpu) > 1:  # whether or not a job holds the slice
                self._sliced.update(
                    h for h, key in zip(hosts, keys, strict=True) if names_slice(key, layout)
                )
            return [
                () if host in self._sliced else find((host, gpu_number(key[layout.gpu[0]])), ())
                for host, key in zip(hosts, keys, strict=True)
            ]
        ids = list(map(itemgetter(layout.job), keys))
        if layout.job_pattern:
            matches = map(re.compile(layout.job_pattern).search, ids)
            ids = [match[match.lastindex or 0] if match else "" for match in matches]
        locations = zip(hosts, ids, strict=True)
        if not layout.gpu:
            return list(map(find, locations, repeat(())))
        labels = list(
            zip(*(map(itemgetter(position), keys) for position in layout.gpu), strict=True)
        )
        return self._by_label(list(locations), labels, layout.slices)

    def _by_label(
        self, locations: list[tuple[str, str]], labels: list[Tags], slices: bool
    ) -> list[Sequence[int]]:
        """GPUs that the collector tags with their job. Its numbers need not be Slurm's."""
        at: dict[tuple[str, str], list[int]] = defaultdict(list)
        for series, location in enumerate(locations):
            at[location].append(series)
        kinds = ("card", "slice") if slices else ("card",)
        chosen: list[Sequence[int]] = [()] * len(locations)
        for location, members in at.items():
            rows = self._rows["gpu"].get(location, ())
            if len(rows) == len(members) == 1:  # as for most jobs, with nothing to work out
                chosen[members[0]] = rows if self._gpus[rows[0]].kind in kinds else ()
                continue
            for label, row in self._paired({labels[series] for series in members}, rows):
                for series in members:
                    if labels[series] == label and self._gpus[row].kind in kinds:
                        chosen[series] = [*chosen[series], row]
        return chosen

    def _paired(self, labels: set[Tags], rows: Sequence[int]) -> Iterator[tuple[Tags, int]]:
        """The rows can be of several runs of one job."""
        runs: dict[int, list[int]] = defaultdict(list)
        owner = self.roster.rows["gpu"].slot
        for row in rows:
            runs[owner[row]].append(row)
        ordered = sorted(labels, key=lambda label: (gpu_number(label[0]), label))
        for own in runs.values():
            if len(ordered) == len(own):
                yield from zip(ordered, own, strict=True)
            else:
                cards = {self._gpus[r].index: r for r in own if self._gpus[r].kind == "card"}
                yield from (
                    (it, cards[gpu_number(it[0])]) for it in ordered if gpu_number(it[0]) in cards
                )

    def obstacle(self, slot: int, layouts: Sequence[TagLayout], needs_size: bool) -> str:
        """Says why no series of these layouts can be this job's, or returns an empty text."""
        roster, job = self.roster, self.roster[slot]
        per = layouts[0].per
        gpus = [gpu for node in job.nodes for gpu in node.gpus] if per == "gpu" else []
        hosts = [_short(node.name) for node in job.nodes]
        if any(gpu.kind == "share" for gpu in gpus):
            return "it holds only a share of a GPU"
        if (
            gpus
            and self._sliced.intersection(hosts)
            and not any(layout.slices for layout in layouts)
        ):
            return "a GPU cannot be tied to the job, as its node has MIG slices"
        if any(gpu.index is None for gpu in gpus) and all(t.job is None and t.gpu for t in layouts):
            return "the scheduler does not say which GPUs it holds"
        if any(layout.job is None and not layout.gpu for layout in layouts):
            rows = [row for host in hosts for row in self._rows[per].get(host, ())]
            others = set(roster.rows[per].slot[rows].tolist()) - {slot}
            if any(
                roster.start[o] < roster.end[slot] and roster.end[o] > job.start for o in others
            ):
                return "it shares a node, and has no data of its own"
        if needs_size and not all(node.host_cpus for node in job.nodes):
            return "it has no data of its own, and its node's size is unknown (jobs.cpus_per_node)"
        return ""


def names_slice(key: Tags, layout: TagLayout) -> bool:
    """The second tag is a MIG instance's id. An exporter that lacks it still has the UUID."""
    return bool(key[layout.gpu[1]]) or key[layout.gpu[-1]].startswith("MIG-")


@lru_cache(maxsize=4096)
def gpu_number(label: str) -> int:
    """The index in a collector's name for a GPU, or -1."""
    return int(found[1]) if (found := _INDEX.fullmatch(label)) else -1
