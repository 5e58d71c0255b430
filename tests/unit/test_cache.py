"""The cache, with all its short cuts, says what a plain computation over the samples says."""

import math
import random

import numpy as np
import pytest
from msgspec.structs import replace

from alerter.core.condition import WHOLE_JOB
from alerter.core.errors import Failure
from alerter.core.job import Job, Node
from alerter.metrics.stores.query import MetricStore, Points
from alerter.observation.observer import Observer

pytestmark = pytest.mark.slow

BEGIN = 1_700_000_040
MINUTES = 900
CORES = {"measurement": "cpu", "field": "value", "job_tag": "job", "unit": "cores"}
METRICS = {"source": "demo", "interval": "1m", "lag": "2m", "series": {"cpu.cores": CORES}}
PLAIN = {"mean": np.mean, "max": np.max, "min": np.min}


class World(MetricStore):
    """Jobs that come and go, with gaps, ties and several samples in a minute. Also their store."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.jobs, self.samples, self.failing = [], {}, False
        self.hidden, self.fetches = (0, 0), 0  # no reply has the samples between those two times
        for number in range(14):
            start = BEGIN + chance.randrange(MINUTES * 50)
            end = start + 60 * chance.choice([7, 90, 400, 900])
            self.jobs.append(Job(str(number), "", "ada", start, (Node("n1", 8, 8),), end=end))
            gaps, grain = chance.choice([0, 0.1, 0.9]), chance.choice([1, 64])
            trend = chance.choice([-1, 0, 1]) / (end - start)
            self.samples[str(number)] = {
                time: round(grain * (4 + 3 * trend * (time - start) + chance.random())) / grain
                for time in range(start, end, chance.choice([25, 60]))
                if chance.random() >= gaps
            }

    def fetch(self, query, start, end):
        if self.failing:
            raise Failure("down")
        self.fetches += 1
        table = np.array(
            [
                (series, time, value)
                for series, samples in enumerate(self.samples.values())
                for time, value in samples.items()
                if start <= time < end and not self.hidden[0] <= time < self.hidden[1]
            ]
        ).reshape(-1, 3)
        keys = [("n1", job) for job in self.samples]
        return Points(keys, table[:, 0].astype(int), table[:, 1], table[:, 2:])

    def plainly(self, job, stat, start, end):
        """How many minutes have a sample, and the statistic over them."""
        minutes = {}
        for time, value in self.samples[job.id].items():
            if start <= time < end:
                minutes.setdefault(time // 60, []).append(value)
        pick = {"max": max, "min": min}.get(stat, lambda some: sum(some) / len(some))
        values = [pick(some) for some in minutes.values()]
        if not values:
            return 0, math.nan
        if stat in PLAIN:
            return len(values), PLAIN[stat](values)
        return len(values), np.percentile(values, int(stat[1:]))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
def test_readings_survive_churn_late_listings_outages_and_restarts(site, seed):
    world = World(seed)
    chance = world.chance
    stats = ["mean", "max", "min", "p95", "p50", f"p{chance.randint(1, 99)}"]
    measures = [(stat, chance.choice([3, 32, 33, 97, 150, 300])) for stat in stats * 2]
    when = [f"{stat}(cpu.cores) < 1 over {minutes}m" for stat, minutes in measures]
    when += ["elapsed >= 1h", "mean(cpu.cores) < 1 over job", "min(cpu.cores) < 1 over job"]
    site.configure(metrics=METRICS)
    site.rule(when)
    config, now, compared = site.config, BEGIN, 0
    listed_at = {job.id: job.start + chance.choice([0, 0, 3000]) for job in world.jobs}
    observer, fresh = Observer(config, [world]), True
    while now < BEGIN + MINUTES * 60:
        now += chance.choice([60] * 12 + [17, 300, 300, 2400])
        if chance.random() < 0.03:
            observer.save()
            observer, fresh = Observer(config, [world]), True
        running = [job for job in world.jobs if listed_at[job.id] <= now < job.end]
        observer.let_go([job for job in observer.roster if job not in running])
        observer.add(job for job in running if not observer.roster.get(job.key))
        world.failing = chance.random() < 0.05
        observer.measure(now, restore=fresh)
        (cache,), fresh = observer.caches, False
        if cache.error:
            continue
        assert cache.until == (now - 120) // 60 * 60
        for stat, minutes in [*measures, ("mean", WHOLE_JOB), ("min", WHOLE_JOB)]:
            reading = cache.read("cpu.cores", stat, minutes * 60)
            for job in chance.sample(running, min(len(running), 1)):
                (row,) = observer.roster.rows_of(observer.roster.slots[job.key], "node")
                expected = world.plainly(job, stat, cache.until - minutes * 60, cache.until)
                found = reading.samples[row], reading.value[row]
                assert found == pytest.approx(expected, nan_ok=True), (stat, minutes, now)
                compared += expected[0] > 0
    assert compared > 500


def test_an_ended_jobs_samples_give_their_room_back(site):
    world = World(0)
    site.configure(metrics=METRICS)
    site.rule("mean(cpu.cores) < 1 over 24h")
    observer = Observer(site.config, [world])
    observer.add(replace(job, end=None) for job in world.jobs)

    def held():
        observer.measure(BEGIN + MINUTES * 60)
        chunks = observer.caches[0].cached_metrics["cpu.cores"].recents["mean"].chunks
        return sum(np.isfinite(chunk.values).sum() for chunk in chunks.values())

    assert held() > 1000
    observer.let_go(world.jobs)
    assert held() == 0


class Watch:
    """Jobs with a sample in every minute, and a daemon that can be restarted."""

    def __init__(self, site, window="30m"):
        self.site, self.world, self.minute, self.jobs = site, World(0), 0, []
        self.world.samples = {}
        site.configure(metrics=METRICS | {"lag": "0s"})
        self.observer = None
        self.restart(window)
        self.list("1", 0)

    def restart(self, window="30m"):
        if self.observer:
            self.observer.save()
        self.site.rule(f"mean(cpu.cores) < 1 over {window}")
        self.observer, self.fresh = Observer(self.site.config, [self.world]), True
        self.observer.add(self.jobs)

    def list(self, name, minute):
        self.jobs.append(Job(name, "", "ada", BEGIN + 60 * minute, (Node("n1", 8, 8),)))
        self.world.samples[name] = {BEGIN + 60 * m: 1 + m % 7 for m in range(minute, 400)}
        self.observer.add(self.jobs[-1:])

    def run(self, minutes, hidden=(0, 0)):
        """Returns how many fetches these cycles took. `hidden` is in minutes."""
        self.world.hidden, before = [BEGIN + 60 * each for each in hidden], self.world.fetches
        for _ in range(minutes):
            self.minute += 1
            self.observer.measure(BEGIN + 60 * self.minute, restore=self.fresh)
            self.fresh = False
        return self.world.fetches - before

    def check(self, window=30):
        """Asserts that windows and totals have every sample once."""
        (cache,), roster = self.observer.caches, self.observer.roster
        for job in self.jobs:
            (row,) = roster.rows_of(roster.slots[job.key], "node")
            for seconds in window * 60, WHOLE_JOB:
                reading = cache.read("cpu.cores", "mean", seconds)
                count, mean = self.world.plainly(job, "mean", cache.until - seconds, cache.until)
                assert reading.samples[row] == count
                assert reading.value[row] == pytest.approx(mean)
                assert reading.alive[row]


ALL = (0, 400)


@pytest.mark.parametrize("minutes", [1, 10, 90])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_span_in_which_the_source_was_silent_is_asked_for_again(site, minutes, restarts):
    watch = Watch(site)
    watch.run(20)
    assert watch.run(minutes, ALL) == minutes
    if restarts:
        watch.restart()
    assert watch.run(1) == 2
    watch.check()
    assert watch.run(20) == 20
    watch.check()


def test_a_silent_span_that_comes_back_in_parts_counts_once(site):
    watch = Watch(site)
    watch.run(20)
    watch.run(20, ALL)
    watch.run(3, (25, 35))
    watch.restart()
    watch.run(10)
    watch.check()


def test_a_late_listing_during_an_outage_doubles_no_other_jobs_totals(site):
    watch = Watch(site)
    watch.run(20)
    watch.run(5, ALL)
    watch.list("late", 5)
    watch.run(2, ALL)
    watch.list("new", 27)
    watch.run(3, ALL)
    watch.run(3)
    watch.check()


def test_a_window_that_grows_during_an_outage_doubles_no_totals(site):
    watch = Watch(site)
    watch.run(70)
    watch.restart("1h")
    watch.run(3, ALL)
    watch.run(2)
    watch.check(60)


def test_a_row_with_a_new_owner_lacks_nothing_of_the_old_ones(site):
    watch = Watch(site)
    watch.run(10)
    watch.run(10, ALL)
    watch.observer.let_go([watch.jobs.pop()])
    watch.list("2", 5)
    watch.run(3)
    watch.check()


def test_a_span_that_stays_silent_costs_few_fetches(site):
    watch = Watch(site)
    watch.run(20)
    watch.run(10, ALL)
    assert watch.run(300, (20, 30)) - 300 == 9  # after 1, 2, 4 and so on to 256 minutes


def test_a_failure_to_fetch_a_silent_span_does_not_blind_the_source(site, monkeypatch):
    watch = Watch(site)
    watch.run(20)
    watch.run(10, ALL)
    fetch = watch.world.fetch

    def only_the_present(query, start, end):
        watch.world.failing = end - start > 300
        return fetch(query, start, end)

    with monkeypatch.context() as patch:
        patch.setattr(watch.world, "fetch", only_the_present)
        watch.run(1)
    assert watch.observer.caches[0].error == ""
    watch.world.failing = False
    watch.run(1)
    watch.check()


@pytest.mark.parametrize("seed", range(4))
def test_random_silences_lose_nothing_and_double_nothing(site, seed):
    chance, watch = random.Random(seed), Watch(site)
    watch.run(30)
    for number in range(8):
        if chance.random() < 0.3:
            watch.restart()
        if chance.random() < 0.4:
            watch.list(f"job{number}", watch.minute - chance.randrange(25))
        watch.run(chance.randint(1, 12), ALL)
        watch.run(chance.randint(1, 3))
    watch.run(10)
    watch.check()
