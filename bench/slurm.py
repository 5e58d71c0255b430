"""Listings of a real Slurm, with the cost of every program that we start, and of the controller."""

import os
import resource
import shutil
import subprocess
import time
from unittest import mock

from alerter.config.jobs import JobsSection
from alerter.schedulers.registry import open_source
from alerter.schedulers.slurm.states import SQUEUE_FILTER
from bench.cluster import HOUR, MINUTE, Cluster
from bench.fetch import BEGIN, CYCLES, Rounds, warm_site
from bench.figures import Meter, Row, at_least, at_most, mebibytes, own_process, progress
from bench.server import serving
from tests.support.slurm import release, slurm_lab

_WHOLE_EVERY = 7  # steady listings for each whole one
_LARGER_LISTINGS = 5
_MOST_MIB = 400
_PASSING = "gpu"  # the partition of the jobs that come and go


class _Listings:
    """A source with default settings, and the costs of its first listing and its later ones."""

    def __init__(self, lab, jobs, new):
        self.lab, self._jobs, self._new = lab, jobs, new
        self._env = os.environ | lab.env  # before a site puts its stand-in for squeue on the PATH
        self._source = open_source(JobsSection())
        pids = lab.pid("slurmctld"), lab.pid("munged")
        self.first, self.steady, self.whole = (Meter(*pids, children=True) for _ in range(3))
        self.count = self.wholes = self.whole_mib = 0
        began = time.monotonic()
        self._list(self.first)
        self.first_seconds = time.monotonic() - began

    def _list(self, meter):
        with mock.patch.dict(os.environ, self._env), meter.running():
            listed = self._source.listing(time.time())
        if len(listed) != self._jobs:
            raise RuntimeError(f"{len(listed)} jobs are listed, not {self._jobs}")

    def next(self):
        """The newest jobs end, as many begin, and the source lists them."""
        with mock.patch.dict(os.environ, self._env):
            self.lab.run("scancel", f"--partition={_PASSING}")
            self.lab.crowd(self._new, _PASSING)
        self._list(self.steady)
        self.count += 1

    def next_and_whole(self):
        self.next()
        if self.count % _WHOLE_EVERY == _WHOLE_EVERY // 2:
            command, env = ["squeue", "--json", *SQUEUE_FILTER], self._env
            with self.whole.running():
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env)
                _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                raise RuntimeError("squeue --json failed")
            self.wholes, self.whole_mib = self.wholes + 1, usage.ru_maxrss / 1024

    @property
    def each(self):
        return self.steady.total / self.count


def _largest_child():
    """In MiB. A child starts as a copy of this process, so it is never less than that was."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def _with_cycles(lab, folder, jobs, new):
    """Returns the first three rows, and a steady listing's seconds."""
    progress("the first listing")
    listings = _Listings(lab, jobs, new)
    listings.next()
    squeue_mib = _largest_child()
    progress(f"it cost {listings.first.per(1)}, and the next {listings.steady.per(1)}")
    with serving(folder, Cluster(jobs)) as server:
        site = warm_site(folder, server, BEGIN)
        progress("loading the two hours that per job reads")
        server.load(BEGIN - 2 * HOUR, BEGIN)
        server.settle(2)
        progress("steady cycles, each with a real listing")
        rounds = Rounds(site, server, CYCLES, MINUTE, between=listings.next_and_whole)

    whole, steady = listings.whole.total / listings.wholes, listings.steady.per(listings.count)
    detail = f"{steady} against {listings.whole.per(listings.wholes)}"
    measure = f"A steady listing with {new} jobs new and {new} gone, against one `squeue --json`"
    found = [at_least(measure, whole / listings.each, 15, detail)]

    cycle = (rounds.whole.total - rounds.listing.total) / CYCLES
    detail = (
        f"{cycle + listings.each:.2f} s (listing {listings.each:.2f}, fetch "
        f"{rounds.fetch.total / CYCLES:.2f}, reviews {rounds.reviews.total / CYCLES:.2f}) "
        f"against {rounds.per_job.per(rounds.passes)}"
    )
    ratio = rounds.per_job.total / rounds.passes / (cycle + listings.each)
    found += [
        at_least("A whole steady cycle with that listing, against per job", ratio, 50, detail)
    ]

    peak = max(own := mebibytes("VmHWM"), squeue_mib)
    detail = (
        f"alerter {own:.0f}, squeue {squeue_mib:.0f}; one `squeue --json` takes "
        f"{listings.whole_mib:,.0f}. The first listing costs {listings.first.per(1)}"
    )
    measure, target = "The largest process, from a cold start on", f"at most {_MOST_MIB} MiB"
    found += [Row(measure, f"{peak:.0f} MiB", target, peak <= _MOST_MIB, detail)]
    return found, listings.each


def _slurmrestd(lab, folder, jobs, through_squeue):
    measure = "A steady listing from slurmrestd, against one through squeue"
    if "LAB_REST_URL" not in lab.env:
        return Row(measure, "skipped", "none", True, "this Slurm has no slurmrestd")
    (folder / "token").write_text(lab.run("scontrol", "token"))
    settings = {"url": lab.env["LAB_REST_URL"], "token_file": folder / "token", "timeout": 600}
    source = open_source(JobsSection.model_construct(source="slurmrestd", **settings))
    meter = Meter(*map(lab.pid, ("slurmctld", "munged", "slurmrestd")))
    source.listing(time.time())  # the first also works out every job's nodes
    began = time.monotonic()
    with meter.running():
        if sum(job.end is None for job in source.listing(time.time())) != jobs:
            raise RuntimeError("slurmrestd does not list every job")
    detail = (
        f"{meter.per(1)}, in {time.monotonic() - began:.0f} s; slurmrestd takes "
        f"{mebibytes('VmHWM', lab.pid('slurmrestd')):,.0f} MiB"
    )
    return Row(measure, f"{meter.total / through_squeue:.0f}x", "none", True, detail)


def _larger(lab, jobs, new, smaller):
    listings = _Listings(lab, 3 * jobs, new)
    for _ in range(_LARGER_LISTINGS):
        listings.next()
    detail = (
        f"{listings.each:.2f} against {smaller:.2f} s. With default settings the first ends after "
        f"{listings.first_seconds:.0f} s and costs {listings.first.per(1)}; squeue takes "
        f"{_largest_child():.0f} MiB"
    )
    measure = f"A steady listing of {3 * jobs:,} jobs, against {jobs:,}"
    return at_most(measure, listings.each / smaller, 3.5, detail)


def _lacking():
    """Why these rows cannot be measured here, if so."""
    programs = ("slurmd", "slurmctld", "munged", "influxd")
    if os.geteuid() or not all(map(shutil.which, programs)):
        return f"they need root, {', '.join(programs)}"
    if (found := release()) < (24, 5, 1):
        name = "{}.{:02}.{}".format(*found) if found else "not to be found"
        return f"they need Slurm 24.05.1 or later, and this one is {name}"
    return ""


def rows(folder, size):
    if why := _lacking():
        detail = f"{why}. docs/performance.md says how to get one"
        yield Row("The rows on a real Slurm", "**skipped**", "", True, detail)
        return
    new = max(size.jobs // 200, 1)
    with slurm_lab(crowd=True) as lab:
        progress("starting {:,} jobs in Slurm {}.{:02}.{}".format(size.jobs, *release()))
        lab.crowd(size.jobs - new)
        lab.crowd(new, _PASSING)
        with own_process() as process:
            found, steady = process.submit(_with_cycles, lab, folder, size.jobs, new).result()
        yield from found
        progress("slurmrestd")
        yield _slurmrestd(lab, folder, size.jobs, steady)
        progress(f"starting {2 * size.jobs:,} more")
        lab.crowd(2 * size.jobs)
        with own_process() as process:
            yield process.submit(_larger, lab, size.jobs, new, steady).result()
