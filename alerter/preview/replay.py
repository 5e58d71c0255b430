"""The rules over a period of the past: `decide` in a loop, with a relay that takes every mail."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress

import numpy as np

from alerter.config.site import Config
from alerter.core.digests.due import DigestResult, plan_digests
from alerter.core.digests.history import History, NamedCause
from alerter.core.ended_job import EndedJob
from alerter.core.job import Job
from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.log import LogEntry
from alerter.core.memory.mail import Mail
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices import cancel, outbox, posts, runs
from alerter.core.notices.plan import Plan, Situation
from alerter.core.policy import OWNER, Policy
from alerter.core.queue import Queue
from alerter.core.review.ended import measure_ended
from alerter.core.roster import Floats, Roster
from alerter.core.rules.counts import count
from alerter.core.rules.judge import Judgement
from alerter.core.units import HOUR
from alerter.core.verdict import LOW, OK, Verdict
from alerter.core.view import View
from alerter.metrics.stores.query import MetricStore
from alerter.observation.known_jobs import KnownJobs
from alerter.observation.observer import Observer
from alerter.observation.queue import with_queue
from alerter.observation.reviewer import Reviewer
from alerter.observation.run_fetcher import RunFetcher
from alerter.state import history
from alerter.state.queues import RecordedQueues
from alerter.state.state import State, Versions

_READ_AHEAD = 6 * HOUR
# The events that make a job count as flagged.
FLAGGING = (EventKind.MAILED, EventKind.SHADOW, EventKind.NOTIFIED)


@dataclass
class Outcome:
    """All that happened in a replay."""

    jobs: dict[str, Job] = field(default_factory=dict)
    mails: list[Mail] = field(default_factory=list)  # each went when it was made
    events: list[Event] = field(default_factory=list)
    log: list[LogEntry] = field(default_factory=list)
    digests: list[tuple[float, DigestResult]] = field(default_factory=list)  # and when each went
    flagged: dict[str, set[str]] = field(default_factory=dict)  # by rule: jobs that it wrote about
    worked: dict[str, set[str]] = field(default_factory=dict)  # those of them that went on to work
    verdicts: dict[str, Counter[Verdict]] = field(default_factory=dict)  # by rule, over all cycles
    idle_gpu_hours: float = 0
    idle_core_hours: float = 0
    failure: str = ""  # the replay stopped here


def replay(
    config: Config,
    runs: dict[str, Versions],
    since: float,
    until: float,
    stores: Sequence[MetricStore] = (),
    progress: Callable[[float], None] = lambda time: None,
    stored: State | None = None,
    cycles: Iterable[float] = (),
    queue_at: Callable[[float], Queue | None] | None = None,
) -> Outcome:
    """Runs the daemon's decisions from `since` to `until`, starting with an empty memory.

    Digests read the replayed jobs and the `stored` history. `cycles` are the times to decide at, if
    they are not to be one in each `every`. `queue_at` replaces the queues that are stored.
    """
    with State(None, config.cluster) as scratch:
        if stored and config.digests:
            reach = max(digest.reach for digest in config.policy.digests.values()) + HOUR
            history.copy(stored, scratch, since - reach, until)
        if queue_at is None and stored and config.policy.reads_queue:
            queue_at = RecordedQueues(stored, since, until).at
        run = Replay(config, runs, Observer(config, stores), scratch, queue_at)
        for cycle in run.cycles(cycles or cycle_times(config, since, until), until):
            progress(cycle.now)
        return run.outcome


def cycle_times(config: Config, since: float, until: float) -> Iterator[float]:
    """One time in each `every`, from `since` to `until`."""
    return (since + turn * config.every for turn in range(int((until - since) // config.every) + 1))


@dataclass(frozen=True)
class ReplayedCycle:
    """One cycle of a replay, after its plan has been carried out."""

    now: float
    view: View
    plan: Plan


class Recorder:
    """Carries out plans without any effect, and keeps the memory and the outcome of one policy."""

    def __init__(self, policy: Policy, roster: Roster) -> None:
        self.policy, self.roster = policy, roster
        self.memory, self.outcome = Memory(), Outcome()
        for name in policy.rules:
            self.outcome.flagged[name], self.outcome.worked[name] = set(), set()
        # By rule: the flagged jobs that have not been seen to work since.
        self.watched: dict[str, set[str]] = {name: set() for name in policy.rules}

    def carry_out(self, plan: Plan, now: float) -> None:
        """Takes every cancel as done and every mail as accepted, and notes who works again."""
        self.apply(plan.changes)
        cancelled = Changes()
        cancel.confirm(plan.cancel, self.policy, cancelled, now)
        self.apply(cancelled)
        self.send(plan.send + cancelled.mails(), now)
        for run in plan.run:  # A replay starts no command, and takes each as if it had ended well.
            self.apply(runs.start(run, self.memory, now))
            runs.finish(self.memory.runs[run.id], "", self.policy, ran := Changes(), now)
            self.apply(ran)
        for post in list(self.memory.posts.values()):
            self.apply(posts.settle(post, None, self.policy, self.memory, now))
        for name, judgement in plan.judgements.items():
            self._note_work(name, judgement)

    def send(self, mails: list[Mail], now: float) -> None:
        """Takes these mails as accepted."""
        for mail in mails:
            receipt = outbox.Receipt(OWNER, list(mail.to))
            self.apply(outbox.settle(mail, receipt, self.policy, self.memory, now))
            self.outcome.mails.append(mail)

    def apply(self, changes: Changes) -> None:
        """Makes these changes to the memory, and adds their events to the outcome."""
        self.memory.apply(changes)
        self.outcome.events += changes.events
        self.outcome.log += changes.log
        for event in changes.events:
            if event.what in FLAGGING:
                self.outcome.flagged[event.rule].add(event.job)
                self.watched[event.rule].add(event.job)

    def _note_work(self, name: str, judgement: Judgement) -> None:
        if watched := self.watched[name]:
            # Slot 0 is nobody's, and stands for the jobs that have left the roster.
            keys = list(watched)
            slots = np.array([self.roster.slots.get(key, 0) for key in keys])
            works = (judgement.verdicts[slots] == OK.code) & judgement.when.working[slots]
            self.outcome.worked[name].update(compress(keys, works.tolist()))
            watched.difference_update(compress(keys, (works | (slots == 0)).tolist()))


class _KnownInReplay(KnownJobs):
    """A replay knows many jobs, so they are looked up by node."""

    @cached_property
    def _by_host(self) -> dict[str, list[Job]]:
        found: dict[str, list[Job]] = defaultdict(list)
        for job in self.jobs:
            for node in job.nodes:
                found[node.name].append(job)
        return found

    def on_nodes(self, hosts: set[str], since: float, until: float) -> list[Job]:
        there = [job for host in hosts for job in self._by_host[host]]
        return KnownJobs(there).on_nodes(hosts, since, until)


class Replay:
    """Steps an observer through the past, and decides on what it sees."""

    def __init__(
        self,
        config: Config,
        runs: dict[str, Versions],
        observer: Observer,
        scratch: State,
        queue_at: Callable[[float], Queue | None] | None,
    ):
        self.scratch, self._queue_at = scratch, queue_at
        self.config, self.policy = config, config.policy
        self.observer, self.roster = observer, observer.roster
        self.recorder = Recorder(self.policy, self.roster)
        self.memory, self.outcome = self.recorder.memory, self.recorder.outcome
        self.outcome.jobs = {key: versions[-1][1] for key, versions in runs.items()}
        self.known = _KnownInReplay(list(self.outcome.jobs.values()), scratch)
        self._starts = deque(sorted((v[0][1] for v in runs.values()), key=lambda job: job.start))
        later = (version for versions in runs.values() for version in versions[1:])
        self._changes = deque(sorted(later, key=lambda version: version[0]))
        self.outcome.verdicts = {name: Counter() for name in self.policy.rules}

    def cycles(self, times: Iterable[float], until: float) -> Iterator[ReplayedCycle]:
        """Runs a cycle at each of these times. If a source fails, it stops and notes why."""
        ahead = -np.inf
        for now in times:
            if now > ahead:
                ahead = min(now + _READ_AHEAD, until)
                self._update_roster(now, ahead)
            while self._changes and self._changes[0][0] <= now:
                if (job := self._changes.popleft()[1]).key in self.roster.slots:
                    self.roster.put(job)
            self.observer.measure(now, ahead)
            view = self.observer.view(None, now)
            view = with_queue(view, self._queue_at(now)) if self._queue_at else view
            fetcher = RunFetcher(self.config, self.observer.stores, self.known, view, now)
            reviewer = Reviewer(fetcher)
            plan = reviewer.decide(self.memory)
            if reviewer.failures:
                self.outcome.failure = "; ".join(reviewer.failures.values())
                break
            self.recorder.carry_out(plan, now)
            self._send_digests(Situation(self.policy, view, self.memory, now), plan.tripped)
            self._count(plan)
            yield ReplayedCycle(now, view, plan)

    def _update_roster(self, now: float, ahead: float) -> None:
        """Jobs enter the roster before they start, so that their data comes in large queries."""
        finished = self.observer.finished(now)
        self._add_to_history(finished, now)
        self.observer.let_go(finished)
        while self._starts and self._starts[0].start <= ahead:
            self.roster.put(self._starts.popleft())

    def _add_to_history(self, jobs: list[Job], now: float) -> None:
        if jobs and self.policy.digests:
            view = self.observer.view(None, now)
            history.add_watched(self.scratch, [measure_ended(job, view) for job in jobs])

    def _ended(self, now: float, since: float, until: float) -> Iterator[EndedJob]:
        self._add_to_history(self.observer.finished(now), now)
        return history.ended(self.scratch, since, until)

    def _causes(self, since: float, until: float) -> Iterator[NamedCause]:
        for entry in self.outcome.log:
            cause = entry.evidence.cause if entry.evidence else None
            if cause and entry.what == EventKind.MAILED and since <= entry.at < until:
                yield NamedCause(entry.at, entry.job, cause)

    def _send_digests(self, situation: Situation, tripped: bool) -> None:
        if self.policy.digests:
            now = situation.now
            past = History(partial(self._ended, now), causes=self._causes)
            plan = plan_digests(situation, past, now, tripped)
            self.outcome.digests += ((now, result) for result in plan.results)
            self.recorder.apply(plan.changes)
            self.recorder.send(plan.changes.mails(), now)

    def _count(self, plan: Plan) -> None:
        outcome, roster = self.outcome, self.roster
        gpus, cores = np.zeros(len(roster)), np.zeros(len(roster))
        for name, judgement in plan.judgements.items():
            outcome.verdicts[name].update(count(judgement.verdicts))
            for idle, metric in (gpus, "gpu."), (cores, "cpu."):
                np.maximum(idle, _unused(judgement, metric, roster), out=idle)
        outcome.idle_gpu_hours += float(gpus.sum()) * self.config.every / HOUR
        outcome.idle_core_hours += float(cores.sum()) * self.config.every / HOUR


def _unused(judgement: Judgement, family: str, roster: Roster) -> Floats | float:
    """By slot: the GPUs or cores that a low job holds and this rule found wanting."""
    for measure, sources in judgement.when.measured.items():
        if measure.metric.name.startswith(family) and measure.op in ("<", "<=", "=="):
            rows, unused = roster.rows[measure.metric.per], np.zeros(len(roster))
            for source in sources:
                wanting = source.holds[source.group] * (rows.cores if family == "cpu." else 1)
                unused = np.maximum(unused, np.bincount(rows.slot, wanting, len(roster)))
            return np.where(judgement.verdicts == LOW.code, unused, 0)
    return 0
