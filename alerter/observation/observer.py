"""The jobs in view and their measurements: all that `decide` looks at, kept up to date."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from alerter.config.site import Config
from alerter.core.job import Job
from alerter.core.roster import Roster
from alerter.core.selector import Selector
from alerter.core.units import DAY
from alerter.core.view import View
from alerter.metrics.cache import saved
from alerter.metrics.cache.attribution import RowIndex
from alerter.metrics.cache.cache import Cache
from alerter.metrics.cache.needs import needs_of
from alerter.metrics.stores.query import MetricStore
from alerter.metrics.stores.registry import open_store
from alerter.state import notes
from alerter.state.state import Holding, Snooze, State, Versions


class Observer:
    """Holds the roster, and a cache for each metric source."""

    def __init__(
        self,
        config: Config,
        stores: Sequence[MetricStore] = (),
        only: Job | None = None,
        shown: float = 0,
        poll: bool = True,
    ) -> None:
        """With `only`, just that job's data is fetched. At least `shown` seconds of it are kept.

        Without `poll`, a source that knows only the present is not asked, and gives what is saved.
        """
        self.config, self.roster = config, Roster()
        self._row_index = RowIndex(self.roster)
        self.caches = [
            Cache(
                section.with_cpus_per_node(config.jobs.cpus_per_node),
                needs_of(config.policy, section, shown),
                self._row_index,
                config.cache_limit,
                store,
                [only] if only else [],
            )
            for section, store in zip(
                config.metrics, stores or list(map(open_store, config.metrics)), strict=True
            )
        ]
        for store in self.stores:
            store.attach(config.state, poll)
        self._admitted = -1
        self.snoozes: dict[Snooze, Selector] = {}

    @property
    def stores(self) -> list[MetricStore]:
        """The store of each source, in the order of the configuration."""
        return [cache.reader.store for cache in self.caches]

    @property
    def reach(self) -> float:
        """How long an ended job still matters, as one that shared a node or a GPU."""
        return max((cache.reach for cache in self.caches), default=0)

    @property
    def _saved_path(self) -> Path:
        return self.config.state.with_name(f"{self.config.state.name}.cache")

    @cached_property
    def _saved(self) -> saved.SavedCache:
        return saved.SavedCache(self._saved_path)

    def matters_since(self, now: float) -> float:
        """Jobs that ended before this time are not needed, if the saved cache is restored."""
        return max(now - self.reach, self._saved.gap_begins(self.caches, now))

    def recall(self, state: State, now: float) -> None:
        """Puts in the roster the stored jobs that a new process needs.

        Of the jobs that are already in the history, those are only the ones that could have caused
        a sample of another job's node. So the cost does not grow with the number of short jobs.
        """
        since = self.matters_since(now)
        finished = min(max(state.note(notes.FINISHED_UNTIL), since), now)
        jobs = [versions[-1][1] for versions in state.runs(finished, math.inf).values()]
        self.add(jobs)
        layouts = (way.layout for cache in self.caches for way in cache.reader.ways)
        if any(it.job is None and not it.gpu for it in layouts):
            keys = _neighbours(jobs, state.holdings(since, finished))
            self.add(versions[-1][1] for versions in state.runs_with_keys(keys).values())

    def add(self, jobs: Iterable[Job]) -> None:
        """Puts these jobs in the roster."""
        for job in jobs:
            self.roster.put(job)

    def follow(self, listing: list[Job], last: float, now: float) -> tuple[Versions, list[Job]]:
        """Bring the roster in line with a listing. `last` is when the one before was taken.

        Returns the records that are new, and the jobs whose end is.
        """
        roster, versions, ends = self.roster, [], []
        listed = {job.key: job for job in listing}
        for key, job in listed.items():
            if (old := roster.get(key)) is job:
                continue
            if old is None:
                # Schedulers go on listing ended jobs that we have already let go.
                if job.end is None or job.end > now or job.start >= last:
                    versions.append((float(job.start), job))
                    roster.put(job)
            elif job.end is not None:
                # An ended job's record no longer names its GPUs.
                if old.end is None:
                    ends.append(replace(old, end=job.end, out_of_memory=job.out_of_memory))
                    roster.put(ends[-1])
            else:
                job = job.after(old, now)
                versions += [(now, job)] if replace(old, end=None) != job else []
                ends += [job] if old.end is not None else []
                roster.put(job)
        for key in roster.slots.keys() - listed.keys():
            if (job := roster[roster.slots[key]]).end is None:
                ends.append(replace(job, end=max(min(now, last + self.config.every), job.start)))
                roster.put(ends[-1])
        return versions, ends

    def measure(self, now: float, ahead: float | None = None, restore: bool = False) -> None:
        """Fetches what has become final. A replay knows all jobs up to `ahead`."""
        changed = self._admitted != self.roster.version
        self._admitted = -1  # until each row holds its present owner's data, nothing may be saved
        if changed:
            self._row_index.update()
        for cache in self.caches:
            if changed or cache.end_at(now) < cache.end:
                cache.admit(now)
        self._admitted = self.roster.version
        if restore:
            self._saved.restore(self.roster, self.caches, now)
        for store in self.stores:
            store.begin_cycle(now)
        for cache in self.caches:
            cache.fill(now, ahead)

    def keep_samples(self, now: float) -> None:
        """Saves the samples of the sources that have no past of their own."""
        since = now - max(self.reach, DAY)
        if any(it.whole for cache in self.caches for it in cache.cached_metrics.values()):
            since = float(self.roster.start.min(initial=since))
        for store in self.stores:
            store.keep(since)

    def finished_until(self, now: float) -> float:
        """The time up to which the last samples of ended jobs are in, or will never be."""
        return max(min((cache.until for cache in self.caches), default=now), now - 2 * self.reach)

    def finished(self, now: float) -> list[Job]:
        """The jobs that ended up to `finished_until`."""
        slots = (self.roster.end <= self.finished_until(now)).nonzero()[0]
        return [self.roster[slot] for slot in slots.tolist()]

    def let_go(self, jobs: Iterable[Job]) -> None:
        """Takes these jobs out of the roster."""
        for job in jobs:
            self.roster.remove(job.key)

    def save(self) -> None:
        """Saves the caches beside the state."""
        if self._admitted >= 0:
            saved.save(self._saved_path, self.roster, self.caches)

    def view(self, state: State | None, now: float, listing_error: str = "") -> View:
        """What `decide` is to see now."""
        snoozes = state.snoozes(now) if state else []
        # The roster remembers whom a selector fits, so each snooze keeps its own.
        self.snoozes = {each: self.snoozes.get(each) or each.selector() for each in snoozes}
        released = state.note(notes.BREAKER_RELEASED_AT) if state else 0
        whole = [selector for it, selector in self.snoozes.items() if not it.rule]
        by_rule = [(it.rule, selector) for it, selector in self.snoozes.items() if it.rule]
        return View(self.roster, self.caches, whole, listing_error, released, rule_snoozes=by_rule)


def _neighbours(jobs: list[Job], ended: Iterable[Holding]) -> list[str]:
    """The keys of enough ended jobs to cover each time at which one shared a node with `jobs`.

    `ended` comes with the latest end first.
    """
    held_from: dict[str, float] = {}
    for job in jobs:
        for node in job.nodes:
            held_from[node.name] = min(held_from.get(node.name, math.inf), job.start)
    covered_from: dict[tuple[str, bool], float] = {}
    keys = []
    for each in ended:
        place = each.node, each.has_gpus
        shared = each.end > held_from.get(each.node, math.inf)
        if shared and each.start < covered_from.get(place, math.inf):
            covered_from[place] = each.start
            keys.append(each.job)
    return keys
