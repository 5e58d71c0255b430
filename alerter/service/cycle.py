"""One turn of the daemon: look, decide, store the plan, and only then act on it."""

import time
from collections.abc import Callable
from functools import partial

from alerter.config.site import Config
from alerter.core.digests import due as digest
from alerter.core.ended_job import measure_ended
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.notices.decide import Plan, decide
from alerter.core.rules.counts import count_jobs
from alerter.core.units import DAY, HOUR, MINUTE
from alerter.core.view import View
from alerter.history.importer import AccountingImporter
from alerter.observation.observer import Observer
from alerter.schedulers.registry import open_source
from alerter.service.dispatch import Dispatch
from alerter.state import history, notes, sums
from alerter.state.state import State

_SAVE_EVERY = 15 * MINUTE
_PATIENCE = 10  # seconds


class Cycle:
    def __init__(self, config: Config, state: State, clock: Callable[[], float] | None = None):
        clock = clock or time.time
        self.config, self.policy, self.state, self.clock = config, config.policy, state, clock
        self.source = open_source(config.jobs)
        self.observer, self.memory = Observer(config), state.memory()
        now = self._saved_at = clock()
        self._listed_at: float = state.note(notes.LISTED_AT) or now - self.observer.reach
        self._listed_at = min(self._listed_at, now)
        runs = state.runs(self.observer.matters_since(now), float("inf"))
        self.observer.add(versions[-1][1] for versions in runs.values())
        self._restored = False
        self.dispatch = Dispatch(config, state, self.memory, self.source, clock)
        self.accounting = AccountingImporter(config, state)
        self.latest: tuple[View, Plan, float] | None = None
        self.ended: list[Job] = []  # and still listed, whether or not we saw them run

    def run(self, hurry: Callable[[], bool] = lambda: False) -> dict[str, str]:
        """Returns what failed, by name. Mail that is left when `hurry` turns true stays stored."""
        self.state.commit()  # nothing new is decided while the last plan is not on disk
        now = self.clock()
        view = self._look(now)
        if finished := self.observer.finished(now):
            history.add_watched(self.state, [measure_ended(job, view) for job in finished])
        plan = decide(self.policy, view, self.memory, now, self._ledger(now))
        self.latest = view, plan, now
        if "swept" in plan.changes.marks:
            self._sweep(now)
        failures = view.failures | self.dispatch.carry_out(plan, [*self.observer.snoozes], hurry)
        self._wind_up(view, plan, failures, finished, now)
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
            self.ended = [job for job in listing if job.end is not None]
            self.accounting.threads.learn((job for _, job in versions), self.state)
            self._listed_at = now
            self.state.set_note(notes.LISTED_AT, now)
        observer.measure(now, restore=not self._restored)
        observer.keep_samples(now)
        self._restored = True
        return observer.view(self.state, now, error)

    def _ledger(self, now: float) -> digest.Ledger:
        """A digest that is due waits for a look at accounting: briefly, or for a later cycle."""
        due = digest.due_since(self.policy, self.memory, now)
        self.accounting.turn(now, due)
        if due > self.accounting.tried:
            self.accounting.wait(_PATIENCE)
        ended, snoozes = partial(history.ended, self.state), partial(history.snoozes, self.state)
        return digest.Ledger(ended, self.accounting.tried, snoozes)

    def _sweep(self, now: float) -> None:
        # Records age at most twice as fast as sweeps come, or a clock that is years ahead would
        # delete them all. Nor is a clock that is years behind followed, and then caught up with.
        aged = self.state.note(notes.AGED_AT) or now
        now = min(now, aged + 2 * (HOUR + self.config.every))
        self.state.set_note(notes.AGED_AT, max(aged, now))
        # Long jobs still join the last days. A large backlog is spread over several sweeps.
        sums.roll_up(self.state, before=now - 7 * DAY, most=30)
        self.state.forget(now - self.config.retention)
        history.forget(self.state, now - self.config.history.retention)

    def _wind_up(
        self, view: View, plan: Plan, failures: dict[str, str], finished: list[Job], now: float
    ) -> None:
        status = notes.FinishedCycle(
            at=now,
            seconds=self.clock() - now,
            sources=["jobs", *(usage.name for usage in view.usage)],
            failures=failures,
            jobs=count_jobs(plan.judgements, view.roster, now),
        )
        self.state.set_note(notes.LAST_CYCLE, status)
        self.observer.let_go(finished)
        self.state.commit()
        if abs(now - self._saved_at) >= _SAVE_EVERY:
            self.save()

    def save(self) -> None:
        self._saved_at = self.clock()
        self.observer.save()
