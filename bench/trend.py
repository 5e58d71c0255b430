"""A year's trend over a large history, against one SQL aggregate over the same rows."""

import io
import json
import random
import sqlite3
from contextlib import closing, redirect_stdout
from itertools import islice

from alerter.cli import main
from alerter.core.ended_job import EndedJob
from alerter.state import history
from alerter.state.state import State
from bench.figures import Meter, at_most, progress

BEGINS, YEAR = 1_767_225_600, 365 * 86400
_RULES = """
jobs: {source: file, path: none}
cluster: bench
timezone: Europe/Oslo
prices: {currency: EUR, cpu_hour: 0.02, gpu_hour: {h100: 2.5, default: 1}}
"""
_PLAIN = """SELECT user, count(*), sum(cpus * seconds), sum(cpu_used), sum(gpus * seconds),
    sum(gpu_used), sum(mem * seconds), sum(mem_peak * seconds)
    FROM history WHERE end >= ? AND start < ? GROUP BY user"""


def _jobs(count):
    """They run for two hours on average, and one user in five has GPUs."""
    pick = random.Random(1)
    for number in range(count):
        start, seconds = BEGINS + number * YEAR // count, 1 + int(pick.expovariate(1 / 7200))
        user, cpus = int(pick.paretovariate(0.5)) % 1000, pick.choice((1, 1, 4, 16, 64))
        names = f"u{user}", f"p{user // 10}", "main"
        job = EndedJob(str(number), start, start + seconds, *names, seconds, cpus, cpus, 2**31)
        job.cpu_used, job.mem_peak = pick.random() * cpus * seconds, pick.randrange(2**30)
        job.cpu_measured = job.mem_measured = seconds
        if user % 5 == 0:
            job.gpus, job.gpu_model = 1, pick.choice(("a100", "h100"))
            job.gpu_measured = job.power_measured = seconds
            job.gpu_used, job.gpu_energy = pick.random() * seconds, 250 * seconds
        yield job


def _trend(folder, unit):
    period = "--since", str(BEGINS), "--until", str(BEGINS + YEAR)
    with redirect_stdout(io.StringIO()) as out:
        main(["-c", str(folder / "rules.yaml"), "report", "--by", unit, "--json", *period])
    return json.loads(out.getvalue())[f"{unit}s"]


def _best_of_two(function, *args):
    """Returns the seconds, and the function's result."""
    meters = Meter(), Meter()
    results = [meter.around(function)(*args) for meter in meters]
    return min(meter.total for meter in meters), results[-1]


def rows(folder, size):
    """Yields a row for the trend by day, which is the hardest, and for that by week."""
    count = 100 * size.jobs
    progress(f"storing a year of {count:,} jobs")
    (folder / "rules.yaml").write_text(_RULES)
    with State(folder / "alerter.db", "bench", write=True) as state:
        jobs = _jobs(count)
        while batch := list(islice(jobs, 20_000)):
            history.add_accounted(state, batch)
    with closing(sqlite3.connect(folder / "alerter.db")) as database:
        plain, _ = _best_of_two(lambda: [*database.execute(_PLAIN, (BEGINS, BEGINS + YEAR))])
    for unit in "day", "week":
        ours, trend = _best_of_two(_trend, folder, unit)
        if sum(row["jobs"] for row in trend) != count:
            raise RuntimeError("the trend lacks jobs")
        measure = f"`report --by {unit}` on a year of {count:,} jobs, against one SQL aggregate"
        yield at_most(measure, ours / plain, 2, f"{ours:.2f} against {plain:.2f} s")
