"""Has the jobs whose steps are due reviewed, in batches, and decides again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from alerter.core.job import Job
from alerter.core.memory.tables import Memory
from alerter.core.notices.decide import decide
from alerter.core.notices.plan import Plan, Situation
from alerter.core.notices.reviews import every_case
from alerter.core.review import need
from alerter.core.review.need import Relatives
from alerter.core.review.review import Case, Review, fitted_to, review
from alerter.core.review.whole_run import WholeRun
from alerter.core.view import SILENCE
from alerter.observation.run_fetcher import MOST_CELLS, RunFetcher, Wanted

_BATCH_CELLS = 200_000  # of the jobs that are fetched together
_BATCH_JOBS = 100  # more ids and hosts would not fit into a query


class Reviewer:
    """Reviews jobs as they are at the moment that its fetcher is for."""

    def __init__(self, fetcher: RunFetcher) -> None:
        self.fetcher = fetcher
        self.config, self.view, self.now = fetcher.config, fetcher.view, fetcher.now
        self.reviews: dict[str, Review] = {}
        self._relatives: dict[tuple[str, str, str, float], Relatives] = {}

    @property
    def failures(self) -> dict[str, str]:
        """By source: why it could not be read."""
        return self.fetcher.failures

    def decide(
        self,
        memory: Memory,
        every_low_job: bool = False,
        only: Job | None = None,
        hurry: Callable[[], bool] = lambda: False,
    ) -> Plan:
        """The plan, with a review of each job whose step is due, or of every job that is low.

        With `only`, no other job is reviewed. Once `hurry` turns true, the jobs that are left
        wait for the next cycle.
        """
        policy, view, now = self.config.policy, self.view, self.now
        plan = decide(policy, view, memory, now)
        cases = plan.to_review
        if every_low_job:
            cases = list(every_case(Situation(policy, view, memory, now), plan))
        if only:
            cases = [case for case in cases if case.job.key == only.key]
        if not cases:
            return plan
        self.review(cases, memory, hurry)
        return decide(policy, view, memory, now, self.reviews)

    def review(
        self, cases: Iterable[Case], memory: Memory, hurry: Callable[[], bool] = lambda: False
    ) -> None:
        """Adds the answers on these cases to `reviews`."""
        for batch in self._batches(cases, memory):
            for wanted, run in zip(batch, self.fetcher.fetch(batch), strict=True):
                for case in wanted.cases:
                    self.reviews[case.track] = self.answer(case, run)
            if hurry():
                return

    def answer(self, case: Case, run: WholeRun) -> Review:
        """The review of one case, with a request that also fits the job's relatives."""
        if failure := self.fetcher.failure_for(case):
            return Review(failure=failure)
        found, job = review(case, run, self.config.timezone), case.job
        own = found.diagnosis.need if found.diagnosis else None
        if not own or not (job.array or own.mem):
            return found
        if (kind := (job.user, job.name, job.array, job.mem)) not in self._relatives:
            self._relatives[kind] = self._relatives_of(case)
        return fitted_to(found, job, self._relatives[kind])

    def _relatives_of(self, case: Case) -> Relatives:
        """The peaks of all tasks of the job's array, and the memory that like jobs needed."""
        job, now = case.job, self.now
        listed, ended = self.fetcher.known.like(job, now)
        killed = any(it.out_of_memory and not it.runs_at(now) for it in listed)
        killed = killed or any(it.out_of_memory for it in ended)
        # Names like "wrap" are shared by unlike jobs, which seldom hold the same memory too.
        earlier = max((it.mem_peak for it in ended if it.mem == job.mem), default=0)
        if not job.array:
            return Relatives((), killed, earlier)
        # A task that has only just started has no peak yet, and cannot raise the need.
        slack = max(it.lag + SILENCE * it.interval for it in self.config.metrics)
        tasks = [it for it in listed if it.array == job.array and it.elapsed(now) > slack]
        running = [it for it in tasks if it.runs_at(now)]
        own = [it for it in ended if it.job().array == job.array]
        peaks = list(map(need.peaks_of_ended, own))
        in_history = {it.id for it in ended}
        cells = sum(self.fetcher.cells(it, it.start) for it in running)
        if cells > MOST_CELLS or any(
            not it.runs_at(now) and it.id not in in_history for it in tasks
        ):
            return Relatives([need.Peaks(None, None, None, None)], killed)
        for first in range(0, len(running), _BATCH_JOBS):
            some = running[first : first + _BATCH_JOBS]
            runs = self.fetcher.fetch([Wanted(it, [case], it.start, 0) for it in some])
            peaks += map(need.peaks_of_task, runs)
        return Relatives(peaks, killed, earlier)

    def _batches(self, cases: Iterable[Case], memory: Memory) -> Iterator[list[Wanted]]:
        """Due cancels come first, and jobs that only have an old objection last."""
        by_job: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            by_job[case.job.key].append(case)

        def urgency(wanted: Wanted) -> tuple[int, float]:
            if all(case.track in memory.objections for case in wanted.cases):
                return 2, min(memory.objections[case.track].at for case in wanted.cases)
            return not any(case.announced for case in wanted.cases), wanted.since

        batch: list[Wanted] = []
        for wanted in sorted(map(self.fetcher.wanted, by_job.values()), key=urgency):
            together = [*batch, wanted]
            since = min(it.since for it in together)
            cells = sum(self.fetcher.cells(it.job, since) for it in together)
            if batch and (cells > _BATCH_CELLS or len(batch) == _BATCH_JOBS):
                yield batch
                batch = []
            batch.append(wanted)
        if batch:
            yield batch
