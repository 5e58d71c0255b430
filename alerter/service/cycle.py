"""One turn of the daemon: look, decide, store the plan, and only then act on it."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from alerter.config.site import Config
from alerter.core.digests.due import due_since, plan_digests
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.memory.tables import Moment
from alerter.core.notices.decide import decide
from alerter.core.notices.plan import Plan, Situation
from alerter.core.review.ended import measure_ended
from alerter.core.rules.counts import count_jobs, unknown_causes
from alerter.core.units import DAY, HOUR, MINUTE
from alerter.core.view import View
from alerter.history.effect import LASTING
from alerter.history.importer import AccountingImporter
from alerter.history.recording import record_cycle
from alerter.observation.cycle_result import CycleResult
from alerter.observation.known_jobs import KnownJobs
from alerter.observation.observer import Observer
from alerter.observation.queue import with_present_queue
from alerter.observation.reviewer import Reviewer
from alerter.observation.run_fetcher import RunFetcher
from alerter.schedulers.queues import open_queue
from alerter.schedulers.registry import restored_source
from alerter.service.dispatch import Dispatch
from alerter.state import effects, history, notes, sums
from alerter.state.queues import QueueRecorder
from alerter.state.state import State

_SAVE_EVERY = 15 * MINUTE
_LEAST_REVIEW_TIME = 10  # seconds
_ACCOUNTING_PATIENCE = 10  # seconds


class Cycle:
    """Holds what lasts from one cycle to the next: the roster, the cache and the memory."""

    def __init__(self, config: Config, state: State, clock: Callable[[], float] | None = None):
        clock = clock or time.time
        self.config, self.policy, self.state, self.clock = config, config.policy, state, clock
        self.source = restored_source(config)
        self._queue_source, self._queue_recorder = open_queue(config.jobs), QueueRecorder()
        self.observer, self.memory = Observer(config), state.memory()
        now = self._saved_at = clock()
        self._listed_at: float = state.note(notes.LISTED_AT) or now - self.observer.reach
        self._listed_at = min(self._listed_at, now)
        self.observer.recall(state, now)
        self._restored = False
        self.dispatch = Dispatch(config, state, self.memory, self.source, clock)
        self.accounting = AccountingImporter(config, state)
        self.latest: CycleResult | None = None
        self._ended: list[Job] = []

    def run(self, hurry: Callable[[], bool] = lambda: False) -> dict[str, str]:
        """Runs one cycle, and returns what failed, by name.

        Mail that is left when `hurry` turns true stays in the outbox.
        """
        self.state.commit()  # nothing new is decided while the last plan is not on disk
        now = self.clock()
        view = self._look(now)
        if finished := self.observer.finished(now):
            history.add_watched(self.state, [measure_ended(job, view) for job in finished])
        known = KnownJobs([*self._ended, *self.observer.roster], self.state)
        reviewer = Reviewer(RunFetcher(self.config, self.observer.stores, known, view, now))
        plan = reviewer.decide(self.memory, hurry=self._out_of_review_time())
        if self._renew_addresses(plan, now):
            plan = decide(self.policy, view, self.memory, now, reviewer.reviews)
        self.latest = CycleResult(self.config, now, view, plan, self.memory, self._ended)
        if Moment.SWEPT in plan.changes.last:
            self._sweep(now)
        failures = view.failures | reviewer.failures
        failures |= self.dispatch.carry_out(plan, [*self.observer.snoozes], hurry)
        failures |= self._send_digests(Situation(self.policy, view, self.memory, now), plan, hurry)
        failures |= self.dispatch.notify(hurry)
        self._finish(view, plan, failures, finished, now)
        return failures

    def _look(self, now: float) -> View:
        observer, error = self.observer, ""
        try:
            listing = self.source.listing(now)
        except Failure as failure:
            error = str(failure)  # a failed listing ends no job
        else:
            versions, ends = observer.follow(listing, self._listed_at, now)
            self.state.add_runs(versions, ends)
            if ends and now - self._listed_at > self.config.every + LASTING:
                effects.note_unwatched(self.state, self._listed_at, now)
            self._ended = [job for job in listing if job.end is not None]
            self.accounting.threads.learn((job for _, job in versions), self.state)
            self._listed_at = now
            self.state.set_note(notes.LISTED_AT, now)
        observer.measure(now, restore=not self._restored)
        observer.keep_samples(now)
        self._restored = True
        view = observer.view(self.state, now, error)
        if self.policy.reads_queue:
            # It is read last, so that it is as fresh as it can be when a job is cancelled for it.
            view = with_present_queue(view, self._queue_source, list(observer.roster), now)
            self._queue_recorder.add(self.state, view.queue, now)
        return view

    def _renew_addresses(self, plan: Plan, now: float) -> bool:
        """Reads the addresses of the jobs whose owners get a new mail. True if one has changed."""
        if not self.policy.job_addresses or self.source.lists_new_addresses:
            return False
        jobs = {it.job.key: it.job for mail in plan.changes.mails() for it in mail.notices}
        try:
            again = self.source.reread(list(jobs.values()), now) if jobs else []
        except Failure:
            return False  # the mail goes to the address that was last read
        roster, changed = self.observer.roster, []
        for job in again:
            if (old := roster.get(job.key)) and old.mail_user != job.mail_user:
                changed.append((now, replace(old, mail_user=job.mail_user)))
        self.observer.add(job for _, job in changed)
        self.state.add_runs(changed, [])
        return bool(changed)

    def _out_of_review_time(self) -> Callable[[], bool]:
        """Reviews get a third of a cycle. The jobs that do not fit wait for the next one."""
        end = time.monotonic() + max(self.config.every / 3, _LEAST_REVIEW_TIME)
        return lambda: time.monotonic() > end

    def _send_digests(
        self, situation: Situation, plan: Plan, hurry: Callable[[], bool]
    ) -> dict[str, str]:
        """Digests come after the notices, as one that is due first waits for accounting."""
        due = due_since(self.policy, self.memory, situation.now)
        self.accounting.turn(situation.now, due)
        if due > self.accounting.tried:
            self.accounting.wait(_ACCOUNTING_PATIENCE)  # if that is too short, a later cycle sends
        past = history.for_digests(self.state)
        digests = plan_digests(situation, past, self.accounting.tried, plan.tripped)
        return self.dispatch.post(digests.changes, hurry)

    def _sweep(self, now: float) -> None:
        # Between two sweeps, records age by two hours at most. Otherwise a clock that is years
        # ahead, or that was years behind and is then put right, would delete them all.
        aged = self.state.note(notes.AGED_AT) or now
        now = min(now, aged + 2 * (HOUR + self.config.every))
        self.state.set_note(notes.AGED_AT, max(aged, now))
        # The last days still gain long jobs. A large backlog is spread over several sweeps.
        sums.roll_up(self.state, before=now - 7 * DAY, most=30)
        self.state.forget(now - self.config.retention)
        history.forget(self.state, now - self.config.history.retention)

    def _finish(
        self, view: View, plan: Plan, failures: dict[str, str], finished: list[Job], now: float
    ) -> None:
        situation = Situation(self.policy, view, self.memory, now)
        status = notes.FinishedCycle(
            at=now,
            seconds=self.clock() - now,
            sources=view.sources,
            failures=failures,
            jobs=count_jobs(plan.judgements, view.roster, now),
            unknown_causes=unknown_causes(plan.judgements, situation.reasons),
        )
        self.state.set_note(notes.LAST_CYCLE, status)
        self.state.set_note(notes.FINISHED_UNTIL, self.observer.finished_until(now))
        self.observer.let_go(finished)
        record_cycle(self.state, situation, plan, self.config.every)
        self.state.commit()
        if abs(now - self._saved_at) >= _SAVE_EVERY:
            self.save()

    def save(self) -> None:
        """Saves the cache and the list of jobs, so that a restart fetches only what is new."""
        self._saved_at = self.clock()
        self.observer.save()
        self.source.save()
