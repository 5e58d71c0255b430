"""The real cycle, state and SMTP over simulated jobs, with a clock that the test turns."""

import math
from datetime import UTC, datetime

from msgspec.structs import replace

from alerter.core import units
from alerter.core.errors import Failure
from alerter.core.job import Gpu, Job, Node
from alerter.core.metric import METRICS
from alerter.core.queue import Queue, Waiting
from alerter.demo.simulated_job import SimulatedJob
from alerter.metrics.stores.query import MetricStore
from alerter.metrics.stores.registry import STORES
from alerter.metrics.stores.simulated import SimulatedStore
from alerter.preview.ruletest.timeline import Timeline
from alerter.schedulers.queues import QUEUES
from alerter.schedulers.registry import SOURCES
from alerter.schedulers.source import JobSource
from alerter.service.cycle import _SAVE_EVERY, Cycle
from alerter.state.state import State

MONDAY = int(datetime(2027, 1, 4, tzinfo=UTC).timestamp())


class Story(MetricStore, JobSource):
    """It is the scheduler and the metric store too. The lag is 0 unless a test sets one."""

    def __init__(self, site, relay, monkeypatch):
        self.site, self.relay, self.now = site, relay, MONDAY
        self.jobs, self.cancelled, self.down = {}, [], set()
        self.sent = []  # clock times, one for each of the relay's mails
        self.failures, self.lines = {}, []  # the lines were written to the jobs' output
        self.waiting, self.free_gpus, self.queue_reads = [], {}, 0
        self._cycle, self._monkeypatch = None, monkeypatch
        site.configure(
            every="5m",
            jobs={"source": "demo"},
            metrics={"source": "demo", "preset": "demo", "lag": "0s"},
            mail=relay.section(admins="ops@example.edu", at_most_every="0s"),
        )
        monkeypatch.setitem(SOURCES, "demo", lambda section: self)
        monkeypatch.setitem(QUEUES, "demo", lambda section: self)
        monkeypatch.setitem(STORES, "demo", lambda section: self)
        monkeypatch.setattr("alerter.service.dispatch._LOOKS_AFTER_CANCEL", (0,))

    def mail_settings(self, **settings):
        self.site.configure(mail=self.site.settings["mail"] | settings)

    def start(self, gpu=None, cpu=None, mem=None, cores=8, nodes=1, more=None, **fields):
        """`gpu`, `cpu` (in cores) and `mem` are timelines, or lists with one for each part.

        `more` has the timelines of other metrics, by name.
        """
        number = str(len(self.jobs) + 1)
        given = {"gpu.util": gpu, "cpu.cores": cpu, "mem.used": mem} | (more or {})
        curves = {
            name: [Timeline.parse(line, _kind(name)) for line in _list(lines)]
            for name, lines in given.items()
        }
        gpus = tuple(Gpu(index, "a100") for index in range(len(_list(gpu)) // nodes))
        held = (Node(f"n{number}-{i}", cores, cores, 64 * units.GIB, gpus) for i in range(nodes))
        defaults = {"label": number, "user": "ada", "start": self.now, "nodes": tuple(held)}
        self.jobs[number] = SimulatedJob(Job(number, **defaults | fields), curves)
        return number

    def submit(self, user="zoe", jobs=1, gpus=1, **fields):
        """Jobs that wait, and could run on any node, until a test takes them out of `waiting`."""
        defaults = {"since": self.now, "oldest": f"{self.now}{len(self.waiting)}"}
        self.waiting.append(Waiting(user, 0, jobs, gpus=gpus, **defaults | fields))

    def change(self, job, **fields):
        self.jobs[job] = SimulatedJob(replace(self.jobs[job].job, **fields), self.jobs[job].curves)

    def measure(self, job, metric, *lines):
        """Replaces what the store has of a job, also for the past: as if points had come late."""
        timelines = [Timeline.parse(line, _kind(metric)) for line in lines]
        self.jobs[job] = SimulatedJob(
            self.jobs[job].job, self.jobs[job].curves | {metric: timelines}
        )

    def restart(self):
        if self._cycle:
            self._cycle.save()
            self._cycle.state.__exit__()
        self._cycle = None

    def run(self, length):
        """Cycles from now up to but without the end of that time."""
        if not self._cycle:
            config = self.site.config
            state = State(config.state, config.cluster, write=True)
            with state.transaction() as database:
                database.execute("PRAGMA synchronous = OFF")  # No story cuts the power.
            self._cycle = Cycle(config, state, lambda: self.now)
        end = self.now + units.duration(length)
        while self.now < end:
            with self._monkeypatch.context() as patch:
                # Saving the cache is slow, and a later save of this run would replace this one.
                if end - self.now > _SAVE_EVERY + self._cycle.config.every:
                    patch.setattr("alerter.service.cycle._SAVE_EVERY", math.inf)
                self.failures = self._cycle.run()
            self.sent += [self.clock] * (len(self.relay.mails) - len(self.sent))
            self.now += int(self._cycle.config.every)

    @property
    def clock(self):
        hours, minutes = divmod((self.now - MONDAY) // 60, 60)
        return f"{hours:02}:{minutes:02}"

    def mail_times(self, to="ada"):
        pairs = zip(self.sent, self.relay.mails, strict=True)
        return [time for time, mail in pairs if f"{to}@example.edu" in mail.to]

    def verdicts(self):
        """By job, where there is one rule."""
        return self.site.verdicts(self.now)

    def listing(self, now):
        if "slurm" in self.down:
            raise Failure("Slurm is down")
        return [replace(e.job, end=None) for e in self.jobs.values() if e.job.runs_at(self.now)]

    def queue(self, now, running):
        self.queue_reads += 1
        if "queue" in self.down:
            raise Failure("squeue timed out")
        return Queue(list(self.waiting), [None], dict(self.free_gpus))

    def past(self, since, until, only=""):
        return []

    def cancel(self, job):
        if "scancel" in self.down:
            raise Failure("scancel failed")
        self.cancelled.append((self.clock, job.label))
        if "the job's end" not in self.down:
            self.change(job.id, end=self.now)

    def notify(self, job, line):
        if "scontrol" in self.down:
            raise Failure("Access/permission denied")
        self.lines.append(line)

    def fetch(self, query, start, end):
        if "influx" in self.down:
            raise Failure("connection refused")
        return SimulatedStore(lambda *_: self.jobs.values(), 60).fetch(query, start, end)


def _kind(metric):
    return METRICS[metric].kind if metric in METRICS else units.Kind.PERCENT


def _list(lines):
    return [lines] if isinstance(lines, str) else lines or []
