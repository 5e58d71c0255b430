"""Replays simulated jobs whose GPUs pause at random: nine falls a minute for each thousand."""

import numpy as np

from alerter.core.job import Gpu, Job, Node
from alerter.core.memory.alerts import BreakerTripped
from alerter.core.memory.mail import AdminMail
from alerter.demo.simulated_job import SimulatedJob
from alerter.metrics.stores.simulated import SimulatedStore
from alerter.preview.replay import replay
from tests.support.story import MONDAY

EVENT = 30  # the minute at which the array, or the flat jobs, fall


def bursts(draw, jobs, minutes):
    """By job and minute. Half of the pauses last up to 3 minutes, and one in 40 over an hour."""
    levels, left = np.empty((jobs, minutes), np.float32), np.full(jobs, -1.0)
    for minute in range(minutes):
        pauses = np.ceil(draw.lognormal(1.1, 1.5, jobs))
        left = np.where((left < 0) & (draw.random(jobs) < 0.01), pauses, left) - 1
        levels[:, minute] = np.where(left >= 0, 0, 90)
    return levels


def alarms(config, seed, jobs, hours, flat=0, fallen=0, array=0, gap=()):
    """The breaker's alerts, in a replay that decides each minute from the jobs' start.

    Beside the bursty `jobs` there are `flat` busy ones, of which `fallen` stop for good, and one
    user's `array` that stops too. In the minutes of `gap`, nothing is measured.
    """
    minutes = hours * 60 + 1
    steady = np.full((flat + array, minutes), 90, np.float32)
    steady[:fallen, EVENT:] = steady[flat:, EVENT:] = 0
    levels = np.concatenate((bursts(np.random.default_rng(seed), jobs, minutes), steady))
    levels[:, list(gap)] = np.nan
    simulated = []
    for number, line in enumerate(levels):
        user = f"user{number % 500}" if number < jobs + flat else "ada"
        node = Node(f"n{number}", 8, 8, 2**36, (Gpu(0),))
        job = Job(str(number), str(number), user, MONDAY, (node,))
        simulated.append(SimulatedJob(job, {"gpu.util": [_curve(line)]}))
    runs = {each.job.key: [(MONDAY, each.job)] for each in simulated}
    until, stores = MONDAY + hours * 3600, [SimulatedStore(lambda *_: simulated, 60)]
    outcome = replay(config, runs, MONDAY, until, stores, cycles=range(MONDAY, until, 60))
    assert not outcome.failure
    alerts = (mail.data for mail in outcome.mails if isinstance(mail, AdminMail))
    return [alert for alert in alerts if isinstance(alert, BreakerTripped)]


def _curve(levels):
    return lambda seconds: levels[np.clip(seconds // 60, 0, len(levels) - 1).astype(int)]
