"""The one pass over the past: a replay of the site's rules, and a trial of each other candidate."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.memory.tracks import Trip
from alerter.core.review.review import Case, Review, review
from alerter.core.review.whole_run import WholeRun
from alerter.core.view import View
from alerter.metrics.stores.query import MetricStore
from alerter.observation.observer import Observer
from alerter.observation.reviewer import Reviewer
from alerter.observation.run_fetcher import RunFetcher, Wanted
from alerter.preview.replay import Outcome, Replay, ReplayedCycle, cycle_times
from alerter.preview.tune.grid import Candidate
from alerter.preview.tune.standings import standings
from alerter.preview.tune.trial import Trial, section_of, with_rules
from alerter.state.queues import RecordedQueues
from alerter.state.state import State, Versions

_Runs = dict[tuple[str, float, float], WholeRun]  # by job, start of the fetch and window


class _SharingFetcher(RunFetcher):
    """Fetches only the runs that no other trial has fetched in this cycle."""

    def __init__(self, trial: Trial, site: Replay, view: View, now: float, runs: _Runs) -> None:
        super().__init__(trial.config, site.observer.stores, site.known, view, now)
        self._runs = runs

    def fetch(self, batch: list[Wanted]) -> list[WholeRun]:
        wanted = {(it.job.key, it.since, it.window): it for it in batch}
        if missing := {key: it for key, it in wanted.items() if key not in self._runs}:
            self._runs.update(zip(missing, super().fetch(list(missing.values())), strict=True))
        return [replace(self._runs[key], demands=self.view.demands) for key in wanted]


class _TrialReviewer(Reviewer):
    """A trial words no mail, so the relatives that a request has to fit are not fetched."""

    def answer(self, case: Case, run: WholeRun) -> Review:
        if self.failures:
            raise Failure("; ".join(self.failures.values()))
        return review(case, run, self.config.timezone)


class OnePass:
    """Tries all candidates for one rule on the same cache."""

    def __init__(
        self,
        config: Config,
        name: str,
        candidates: Sequence[Candidate],
        stores: Sequence[MetricStore] = (),
    ) -> None:
        self.config, self.name, self.candidates = with_rules(config, config.rules), name, candidates
        # The cache has to hold the longest window too. No rule of a site has an empty name.
        longest = section_of(config, name, max(candidates, key=lambda it: it.measure.window))
        self.observer = Observer(with_rules(config, config.rules | {"": longest}), stores)
        others = (it for it in candidates if not it.current)
        self._trials = [Trial(config, name, it, self.observer.roster) for it in others]
        self._trips: dict[str, Trip] = {}
        self._breaker_changes = 0

    def run(
        self,
        runs: dict[str, Versions],
        since: float,
        until: float,
        progress: Callable[[float], None] = lambda time: None,
        stored: State | None = None,
    ) -> list[Outcome]:
        """Each candidate's outcome. That of the current one is the replay's. Raises Failure."""
        config, queue_at = self.config, None
        if stored and config.policy.reads_queue:
            queue_at = RecordedQueues(stored, since, until).at
        with State(None, config.cluster) as scratch:
            site = Replay(config, runs, self.observer, scratch, queue_at)
            for cycle in site.cycles(cycle_times(config, since, until), until):
                self._follow_breaker(site)
                self._try(site, cycle)
                progress(cycle.now)
        if site.outcome.failure:
            raise Failure(site.outcome.failure)
        tried = (trial.recorder.outcome for trial in self._trials)
        return [site.outcome if it.current else next(tried) for it in self.candidates]

    def _follow_breaker(self, site: Replay) -> None:
        """Keeps the outages that are over too, as they stay in a longer window for longer."""
        over = {key: trip for key, trip in self._trips.items() if trip.over is not None}
        if (trips := over | site.memory.trips) != self._trips:
            self._trips = trips
            self._breaker_changes += 1

    def _try(self, site: Replay, cycle: ReplayedCycle) -> None:
        now, trials = cycle.now, self._trials
        found = standings(trials, self.config.policy, cycle, self._breaker_changes)
        due = [pair for pair in zip(trials, found, strict=True) if pair[0].is_due(pair[1], now)]
        runs: _Runs = {}
        for trial, standing in due:
            trial.take_over(site.memory, self._trips, now - self.config.every)
            # With a partial view, `decide` takes the breaker as it is and does not search again.
            view = replace(cycle.view, partial=True)
            trial.decide(_TrialReviewer(_SharingFetcher(trial, site, view, now, runs)), standing)
        for trial in trials if cycle.plan.send else ():
            trial.note_other_rules(cycle)
