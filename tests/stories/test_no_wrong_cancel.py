"""Seeded timelines with late, missing and repeated points, restarts, snoozes and rule edits."""

import random

import numpy as np
import pytest

from alerter.core.units import MINUTE
from alerter.metrics.stores.query import Points
from tests.support.story import MONDAY

pytestmark = pytest.mark.slow

LENGTH = 400  # minutes
RULES = [("max", 1, "20m"), ("mean", 10, "40m"), ("mean", 20, "1h"), ("p50", 10, "30m")]
STATISTICS = {"max": np.max, "mean": np.mean, "p50": np.median}


class UnreliableStore:
    """Each job's point of each minute arrives at a time of its own, or never, or twice."""

    def __init__(self, story, chance):
        self.story, self.chance, self.fetch_all = story, chance, story.fetch
        self.arrives = {}

    def add(self, job):
        delays = []
        while len(delays) < LENGTH:
            delay = self.chance.choice([0, 0, 0, 0, 0, 0, 8, 25, np.inf])
            delays += [delay] * self.chance.randint(1, 30 if delay == 0 else 6)
        self.arrives[job] = MONDAY + MINUTE * (np.arange(LENGTH) + delays[:LENGTH])

    def fetch(self, query, start, end):
        found = self.fetch_all(query, start, end)
        minutes = ((found.times - MONDAY) // MINUTE).astype(int).clip(min=0)
        arrives = np.array([self.arrives[key[1]] for key in found.keys]).reshape(-1, LENGTH)
        copies = (arrives[found.series, minutes] <= self.story.now) * (1 + (minutes % 7 == 0))
        which = np.repeat(np.arange(len(copies)), copies)
        return Points(found.keys, found.series[which], found.times[which], found.values[which])

    def use(self, job, since):
        """The job's readings since then that have arrived by now."""
        times = np.arange(since, self.story.now, MINUTE)
        simulated = self.story.jobs[job]
        values = simulated.curves["gpu.util"][0](times - simulated.job.start)
        return values[self.arrives[job][(times - MONDAY) // MINUTE] <= self.story.now]


def timeline(chance):
    parts = [
        f"0% for {chance.randint(20, 90)}m, 90% for {chance.randint(1, 12)}m" for _ in range(9)
    ]
    return ", ".join((*parts, "0%"))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]
)
def test_no_cancel_meets_a_job_that_worked_or_an_owner_who_was_not_warned(story, seed):
    chance = random.Random(seed)
    store = UnreliableStore(story, chance)
    story.fetch = store.fetch
    story.site.configure(allow_cancel=True, cancels_per_hour=100, breaker={"enabled": False})
    story.site.configure(metrics=story.site.settings["metrics"] | {"lag": "2m"})
    in_force, snoozed, checked, cancel = [], {}, [], story.cancel

    def edit_rule():
        stat, limit, window = in_force[:] = chance.choice(RULES)
        steps = [{"mail": "owner"}, {"after": chance.choice(["10m", "30m"]), "cancel": True}]
        story.site.rule(f"{stat}(gpu.util) < {limit}% over {window}", steps=steps, snooze="30m")

    def checked_cancel(job):
        warnings = [
            (time, mail)
            for time, mail in zip(story.sent, story.relay.mails, strict=False)
            if mail.to == [f"{job.user}@example.edu"] and "may be cancelled" in mail.words
        ]
        time, mail = warnings[-1]
        announced = mail.words.partition("at the earliest on Mon 4 Jan ")[2][:5]
        assert announced <= story.clock
        warned = MONDAY + 3600 * int(time[:2]) + 60 * int(time[3:])
        stat, limit, _ = in_force
        assert STATISTICS[stat](store.use(job.id, warned)) < limit
        assert story.now >= snoozed.get(job.id, 0)
        checked.append(job.id)
        cancel(job)

    story.cancel = checked_cancel
    edit_rule()
    while story.now < MONDAY + (LENGTH - 60) * MINUTE:
        for _ in range(4):
            store.add(story.start(gpu=timeline(chance), user=f"u{len(story.jobs)}"))
        story.run(f"{5 * chance.randint(3, 11)}m")
        if (job := chance.choice(list(story.jobs))) not in snoozed:
            story.change(job, comment="alerter:snooze=30m")
            snoozed[job] = story.now + 30 * MINUTE
        if chance.random() < 0.25:
            edit_rule()
            story.restart()
        elif chance.random() < 0.5:
            story.restart()
    assert len(checked) >= 5
    assert story.failures == {}
