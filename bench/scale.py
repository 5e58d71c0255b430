"""The daemon's own side, in processes of its own: its CPU, its memory, and a restart."""

import importlib

from bench.cluster import MINUTE, MONDAY, Cluster
from bench.figures import WITHOUT_SLURM, Meter, Row, at_most, mebibytes, own_process, progress
from bench.generated import GeneratedReplies, GeneratedStore
from bench.site import Site, configure

_CYCLES = 5
_GAP = 10 * MINUTE
_site = None  # in each process


def _start(folder, jobs, now):
    global _site
    importlib.import_module("alerter.service.daemon")  # its libraries take memory too
    _site = Site(configure(folder), Cluster(jobs), now)
    _site.cache.reader.store = GeneratedReplies(_site.cache.section, _site.cluster)


def _backfill():
    """Only the last half hour passes through JSON."""
    replies, _site.cache.reader.store = _site.cache.reader.store, GeneratedStore(_site.cluster)
    _site.warm_up()
    _site.cache.reader.store = replies
    _site.warm_up(30 * MINUTE)
    _site.cycle.save()


def _cycle():
    meter, making = Meter(), _site.cache.reader.store.making
    before = making.total
    with meter.running():
        _site.turn(MINUTE)
    return meter.total - (making.total - before)


def _stop():
    _site.cycle.save()
    return _site.now, mebibytes("VmHWM")


def _resume():
    _site.turn(pending=_site.cluster.jobs)
    _site.turn(MINUTE, pending=_site.cluster.jobs)
    spans = _site.cache.reader.store.spans
    return max(end for _, end in spans) - min(start for start, _ in spans), mebibytes("VmHWM")


def rows(folder, size):
    sizes = size.jobs, 10 * size.jobs
    with own_process() as small, own_process() as large:
        processes = dict(zip(sizes, (small, large), strict=True))
        for jobs, process in processes.items():
            progress(f"a cold start with {jobs:,} jobs")
            process.submit(_start, folder / str(jobs), jobs, MONDAY).result()
            process.submit(_backfill).result()
        progress("steady cycles")
        spent = dict.fromkeys(sizes, 0)
        for _ in range(_CYCLES):
            for jobs, process in processes.items():
                spent[jobs] += process.submit(_cycle).result() / _CYCLES
        stops = {jobs: process.submit(_stop).result() for jobs, process in processes.items()}
    few, many = spent.values()
    detail = f"{many:.2f} s a cycle against {few:.2f} s; {WITHOUT_SLURM}"
    yield at_most("The daemon's CPU with ten times the jobs", many / few, 12, detail)

    progress("restarts, with as many jobs pending")
    fetched = []
    for (jobs, (stopped, cold)), target in zip(stops.items(), (400, 2048), strict=True):
        with own_process() as process:
            process.submit(_start, folder / str(jobs), jobs, stopped + _GAP - MINUTE).result()
            span, warm = process.submit(_resume).result()
        fetched.append(span)
        detail = f"{cold:,.0f} from a cold start, {warm:,.0f} after a restart with {jobs:,} pending"
        peak, measure = max(cold, warm), f"The daemon's peak memory at {jobs:,} jobs"
        yield Row(
            measure,
            f"{peak:,.0f} MiB",
            f"at most {target:,} MiB",
            peak <= target,
            f"{detail}; {WITHOUT_SLURM}",
        )
    result, target = f"{max(fetched) / MINUTE:.0f} min", f"the gap, {_GAP // MINUTE} min"
    yield Row("A restart fetches", result, target, max(fetched) <= _GAP, "of windows of 24 h")
