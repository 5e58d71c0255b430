"""Cycles against a real InfluxDB, in turn with the two baselines."""

import random
import re
from unittest import mock

import requests

from alerter.metrics.stores.registry import STORES
from alerter.observation.reviewer import Reviewer
from alerter.preview.explain import SHOWN
from alerter.preview.one_job import observe_job
from bench.cluster import DAY, HOUR, MEASUREMENTS, MINUTE, MONDAY, Cluster
from bench.figures import WITHOUT_SLURM, Meter, Row, at_least, at_most, progress
from bench.generated import GeneratedStore
from bench.server import ServerStore, serving
from bench.site import Site, configure

BEGIN = MONDAY + 6 * DAY + 10 * HOUR  # by then 8.8 times as many jobs have ended as run
CYCLES = 15  # the cache is saved in one of them
_SAMPLE = 100  # jobs that the per-job baseline asks about after each cycle


class _Recording(ServerStore):
    """Keeps the statements with which the cache is filled."""

    def __init__(self, section, server):
        super().__init__(section, server)
        self.statements = []

    def fetch(self, query, start, end):
        if not query.where:
            self.statements.append(self.statement(query, start, end)[0])
        return super().fetch(query, start, end)

    def floor(self, later=0):
        """The last cycle's queries, for so many seconds later, with the bytes thrown away."""
        for statement in self.statements:
            moved = re.sub(r"([0-9]+)ms", lambda m: f"{int(m[1]) + 1000 * later}ms", statement)
            for _ in self.reply(moved):
                pass


def _per_job(database, runs, now):
    """As EDF's jobmetrics asks: a request for each job, and its JSON parsed."""
    for run in runs:
        statement = (
            f"SELECT mean(value) FROM {', '.join(MEASUREMENTS)} WHERE job = '{run.id}' "
            f"AND time > {now - 2 * HOUR}s AND time <= {now}s GROUP BY time(1m), host fill(0)"
        )
        form = {"db": database.name, "q": statement, "epoch": "ms"}
        (result,) = requests.get(f"{database.url}/query", form, timeout=600).json()["results"]
        if not result.get("series") and run.start < now - MINUTE:
            raise RuntimeError(f"the baseline found nothing on job {run.id}: {result}")


class Rounds:
    """Each round is a cycle, its queries for the floor, and some jobs one by one.

    The first query after a write costs the server more, so with `in_turn` the floor goes first in
    every second round. `between` is called once in each. `whole` includes `fetch`, `reviews` and
    `listing`, which is our side of the stand-in for squeue.
    """

    def __init__(self, site, server, count, step, in_turn=True, between=lambda: None):
        self.count, observer, sample = count, site.cycle.observer, random.Random(4).sample
        meters = (Meter(server.pid, aside=server.completing) for _ in range(5))
        self.whole, self.fetch, self.reviews, self.floor, self.per_job = meters
        self.listing, source = Meter(), site.cycle.source
        self.passes = 0.0  # of the per-job baseline over all jobs
        for number in range(count):
            server.load(site.now, site.now + step)
            server.settle()
            store, floor_first = site.cache.reader.store, in_turn and number % 2
            if floor_first:
                self.floor.around(store.floor)(step)
            store.statements.clear()
            with (
                mock.patch.object(observer, "measure", self.fetch.around(observer.measure)),
                mock.patch.object(source, "listing", self.listing.around(source.listing)),
                mock.patch.object(Reviewer, "review", self.reviews.around(Reviewer.review)),
                self.whole.running(),
            ):
                (site.turn if step == MINUTE else site.warm_up)(step)
            if not floor_first:
                self.floor.around(store.floor)()
            between()
            if step == MINUTE:
                runs = list(site.cluster.runs(site.now))
                chosen = sample(runs, min(_SAMPLE, len(runs) // 10))
                with self.per_job.running():
                    _per_job(server.database, chosen, site.now)
                self.passes += len(chosen) / len(runs)

    def against_per_job(self, measure, ours, target, note=""):
        ratio = (self.per_job.total / self.passes) / (ours.total / self.count)
        detail = f"{ours.per(self.count)} against {self.per_job.per(self.passes)}{note}"
        return at_least(f"{measure}, against per job", ratio, target, detail)

    def against_floor(self, measure):
        detail = f"{self.fetch.per(self.count)} against {self.floor.per(self.count)}"
        ratio = self.fetch.total / self.floor.total
        return at_most(f"{measure}, against the floor", ratio, 1.35, detail)


def _explain(site, server):
    replies = []

    class Watched(ServerStore):
        def fetch(self, query, start, end):
            replies.append(super().fetch(query, start, end))
            return replies[-1]

    jobs = [job for job in site.cycle.observer.roster if job.end is None]
    job = min((job for job in jobs if job.gpus), key=lambda job: job.start)
    with mock.patch.dict(STORES, influx=lambda section: Watched(section, server)):
        observe_job(site.cycle.config, job, jobs, site.now, SHOWN)
    owners = [points.keys[series][1] for points in replies for series in points.series]
    own = owners.count(job.id)
    result, detail = f"{len(owners) - own} points of other jobs", f"{own:,} of its own"
    return Row("`explain` fetches", result, "none", own == len(owners) > 0, detail)


def warm_site(folder, server, now):
    """A site whose cache holds a generated day, and which goes on with the server."""
    config = configure(folder, server.database.url, server.database.name)
    site = Site(config, server.cluster, now)
    progress("filling the cache with a generated day")
    site.cache.reader.store = GeneratedStore(server.cluster)
    site.warm_up()
    site.cache.reader.store = _Recording(config.metrics[0], server)
    return site


def rows(folder, size):
    cluster = Cluster(size.jobs)
    with serving(folder, cluster) as server:
        site = warm_site(folder, server, BEGIN)
        server.load(BEGIN - HOUR, BEGIN)  # with the next, the two hours that per job reads
        progress("backfilling an hour from InfluxDB")
        backfill = Rounds(site, server, 2, 30 * MINUTE)
        progress("steady cycles")
        steady = Rounds(site, server, CYCLES, MINUTE)
        yield steady.against_per_job("A cycle's fetch", steady.fetch, 60)
        note = f"; reviews are {steady.reviews.per(CYCLES)} of it; {WITHOUT_SLURM}"
        yield steady.against_per_job("A steady cycle without Slurm", steady.whole, 40, note)
        yield steady.against_floor("A cycle's fetch")
        yield backfill.against_floor("Backfill of 30 min")

        progress("adding the week's finished jobs")
        server.load(MONDAY, BEGIN - HOUR, step=6 * HOUR)  # no job is shorter
        server.settle(2)
        finished = sum(run.end <= site.now for run in cluster.runs(MONDAY, site.now))
        crowded = Rounds(site, server, CYCLES // 2, MINUTE, in_turn=False)
        measure = f"A cycle's fetch with {finished:,} finished jobs in the shard"
        yield crowded.against_per_job(measure, crowded.fetch, 25)
        yield _explain(site, server)
