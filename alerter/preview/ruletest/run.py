"""Replays one rule test, and holds what happened against what was expected."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

from alerter.config.metrics import MetricsSection
from alerter.config.series import Series
from alerter.config.site import Config
from alerter.core.job import Gpu, Job, Node
from alerter.core.memory.events import EventKind
from alerter.core.metric import METRICS
from alerter.core.queue import Queue, QueueBuilder
from alerter.core.units import span
from alerter.demo.simulated_job import SimulatedJob
from alerter.metrics.stores.simulated import SimulatedStore
from alerter.preview.replay import replay
from alerter.preview.ruletest.cycles import cycles
from alerter.preview.ruletest.schema import ExpectedSection, JobSection, TestSection

MONDAY = "2024-01-08"
_CANCELS = (EventKind.CANCELLED, EventKind.WOULD_CANCEL)


@dataclass(frozen=True, order=True)
class Action:
    """A mail or a cancel, as a test expects it or as it happened."""

    at: float  # seconds into the test
    job: str
    rule: str
    cancel: bool
    to: tuple[str, ...]
    digest: str = ""
    user: str = ""
    account: str = ""

    def __str__(self) -> str:
        what = "cancel" if self.cancel else "mail " + ", ".join(self.to)
        named = {"job": self.job, "digest": self.digest, "user": self.user, "account": self.account}
        subject = (f"{key} {name}" for key, name in named.items() if name)
        return ", ".join(filter(None, (span(self.at), *subject, self.rule, what.strip())))

    def fulfils(self, wanted: "Action", slack: float) -> bool:
        """Whether it is the expected action, and at most `slack` seconds late."""
        named = wanted.job in ("", self.job) and wanted.rule in ("", self.rule)
        named = named and wanted.digest == self.digest and wanted.user in ("", self.user)
        named = named and wanted.account in ("", self.account)
        alike = wanted.cancel == self.cancel and (not wanted.to or set(wanted.to) == set(self.to))
        return named and alike and 0 <= self.at - wanted.at < slack


def run(test: TestSection, config: Config, begins: float) -> list[tuple[str, str, bool]]:
    """Expected beside actual, line by line, and whether the two agree."""
    actual = _actions(test, config, begins)
    rows: list[tuple[float, str, str, bool]] = []
    unmet = []
    # A digest goes once its period's data is final, and a test need not spell that lag out.
    lag = max((each.lag + each.interval for each in config.metrics), default=0)
    for wanted in sorted(
        map(_expected, test.expect),
        key=lambda it: (not (it.job or it.user or it.account), not it.rule, it),
    ):
        slack = config.every + lag * bool(wanted.digest)
        if found := next((each for each in actual if each.fulfils(wanted, slack)), None):
            actual.remove(found)
            rows.append((wanted.at, str(wanted), str(found), True))
        else:
            unmet.append(wanted)
    for wanted, got in zip_longest(sorted(unmet), actual):
        rows.append(((wanted or got).at, str(wanted or "-"), str(got or "-"), False))
    return [row[1:] for row in sorted(rows)]


def _expected(expected: ExpectedSection) -> Action:
    return Action(
        expected.at,
        expected.job,
        expected.rule,
        expected.cancel,
        (*expected.mail,),
        expected.digest,
        expected.user,
        expected.account,
    )


def _actions(test: TestSection, config: Config, begins: float) -> list[Action]:
    simulated = [_job(job, name, begins) for job, name in zip(test.jobs, test.ids, strict=True)]
    sections = list(map(_simulated, config.metrics))
    expected = begins + max((each.at for each in test.expect), default=0)
    times = cycles(config, [each.job for each in simulated], begins, expected)
    outcome = replay(
        config.model_copy(update={"metrics": sections}),
        {each.job.key: [(each.job.start, each.job)] for each in simulated},
        begins,
        times[-1],
        [SimulatedStore(lambda start, end: simulated, section.interval) for section in sections],
        cycles=times,
        queue_at=partial(_queue, test, begins) if config.policy.reads_queue else None,
    )
    letters = [
        Action(
            at - begins,
            "",
            "",
            False,
            letter.to,
            letter.digest,
            letter.user,
            letter.account if letter.overview else "",
        )
        for at, result in outcome.digests
        for letter in result.letters
    ]
    notices = (
        Action(
            event.at - begins,
            outcome.jobs[event.job].id,
            event.rule,
            cancel := event.what in _CANCELS,
            () if cancel else config.policy.rules[event.rule].steps[event.step].to,
        )
        for event in outcome.events
        if event.what in (EventKind.MAILED, EventKind.SHADOW, *_CANCELS)
        if config.policy.rules[event.rule].steps[event.step].to
    )
    return sorted((*notices, *letters))


def _queue(test: TestSection, begins: float, now: float) -> Queue:
    builder = QueueBuilder()
    for number, each in enumerate(test.waiting):
        if each.start <= now - begins < (each.until or math.inf):
            nodes, model = frozenset(each.node) or None, each.gpu_model.lower()
            builder.add(each.user, nodes, each.gpus, model, each.count, begins + each.start, number)
    return builder.queue({})


def _simulated(section: MetricsSection) -> MetricsSection:
    """The site's source with its interval, lag and metrics, but fed by the test's timelines."""
    series = {
        name: [
            Series.model_construct(
                measurement=name, field=["value"], unit="number", max=float("inf"), job_tag="job"
            )
        ]
        for name in section.series
    }
    return section.model_copy(update={"series": series, "gpu_tag": ["gpu"], "hosts": {}})


def _job(section: JobSection, name: str, begins: float) -> SimulatedJob:
    count = section.node_count
    cpus = section.cpus or count
    names = section.node or [f"node{name}-{number}" for number in range(1, count + 1)]
    nodes = tuple(
        Node(
            host,
            cpus // count + (position < cpus % count),
            cpus / count,
            section.mem / count,
            tuple(
                Gpu(i, section.gpu_model) for i in range(len(range(position, section.gpus, count)))
            ),
        )
        for position, host in enumerate(names)
    )
    curves = {}
    for metric, lines in section.use.items():
        base = METRICS[metric].base if metric in METRICS else ""
        whole = {"cpu.cores": nodes[0].cores, "mem.used": nodes[0].mem}.get(base, 100)
        curves[base or metric] = [line.scaled(whole / 100) for line in lines]
    start = int(begins + section.start)
    copied = ("user", "group", "account", "partition", "qos", "reservation", "name", "comment")
    job = Job(
        name,
        name,
        start=start,
        end=start + section.length,
        nodes=nodes,
        time_limit=section.time_limit,
        unlimited=section.time_limit is None,
        interactive=section.interactive,
        **{key: getattr(section, key) for key in copied},
    )
    return SimulatedJob(job, curves)
