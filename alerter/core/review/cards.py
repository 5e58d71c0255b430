"""What all the GPUs of a job's nodes did, to tell whether the job is judged by the right ones."""

from dataclasses import dataclass

import numpy as np

from alerter.core.hostlist import short_name
from alerter.core.job import Job, Node
from alerter.core.review.whole_run import CardSeries, SourceRun
from alerter.core.roster import Floats, Mask
from alerter.core.view import SILENCE

BUSY = 10  # percent
BEFORE = 15  # the intervals before a job's start that show whether a card was busy already
Card = int | str


@dataclass(frozen=True)
class NodeCards:
    """The cards of one of the job's nodes, as one source saw them from `since` to `until`."""

    job: Job
    node: Node
    neighbours: list[Job]
    source: SourceRun
    since: float
    until: float

    def own_that_worked(self) -> int:
        """How many of the job's cards any series shows at work, labelled or not."""
        own, worked = self._own(), set()
        for series in self._series(self.since, self.until):
            if series.card in own:
                # An exporter can go on repeating the last value of a job that is gone.
                current = self._labelled_as_running(series) if series.job else True
                if ((series.values >= BUSY) & current).sum() > 1:
                    worked.add(series.card)
        return len(worked)

    def free_and_busy(self) -> set[Card]:
        """The cards that no job holds, and that are busy now and for most of the time."""
        found, intervals = set(), (self.until - self.since) / self.source.interval
        for card in {it.card for it in self._series(self.since, self.until)} - self._own():
            _, busy = self._while_free(card, self.since, self.until)
            lately = busy >= self.until // self.source.interval - SILENCE // 2 - 1
            if len(busy) > intervals / 2 and lately.any():
                found.add(card)
        return found

    def was_busy_before(self, card: Card) -> bool:
        """Whether this card was free and busy before the job began, so that it is not the job."""
        start, interval = self.node.since or self.job.start, self.source.interval
        measured, busy = self._while_free(card, start - BEFORE * interval, start)
        # A job that held our numbers just before us would have been crossed in the same way.
        for other in self.neighbours:
            if self._indices(other) & self._indices(self.job):
                measured = measured[~_runs(other, (measured + 0.5) * interval)]
        return bool(len(measured) and np.isin(measured, busy).mean() > 0.5)

    def unplaced(self) -> int:
        """How many cards the neighbours hold, for most of the time, that nothing names."""
        labels = {it.job for it in self._series(self.since, self.until)}
        times, count = np.linspace(self.since, self.until, 20, endpoint=False), np.zeros(20)
        for other in self.neighbours:
            if not labels & _ids(other):
                gpus = (gpu for node in self._nodes(other) for gpu in node.gpus)
                count += _runs(other, times) * sum(
                    it.index is None or it.kind != "card" for it in gpus
                )
        return int(np.median(count))

    def _own(self) -> set[Card]:
        """The cards that the job is judged by: those with its label, or else with its numbers."""
        series = self._series(self.since, self.until)
        return {it.card for it in series if it.job in _ids(self.job)} or self._indices(self.job)

    def _while_free(self, card: Card, since: float, until: float) -> tuple[Floats, Floats]:
        """The intervals in which the card was measured while no job held it, and the busy ones."""
        measured, busy, held = [np.zeros(0)], [np.zeros(0)], [np.zeros(0)]
        known = set().union(*map(_ids, self.neighbours))
        for series in self._series(since, until):
            if series.card == card:
                taken = self._labelled_as_running(series) | bool(
                    series.job and series.job not in known
                )
                for other in self.neighbours:
                    if card in self._indices(other):
                        taken |= _runs(other, series.times)
                numbers = series.times // self.source.interval
                held.append(numbers[taken])
                measured.append(numbers)
                busy.append(numbers[series.values >= BUSY])
        return (
            np.setdiff1d(np.concatenate(measured), np.concatenate(held)),
            np.setdiff1d(np.concatenate(busy), np.concatenate(held)),
        )

    def _labelled_as_running(self, series: CardSeries) -> Mask:
        """By sample: the job in its label ran at that time."""
        running = np.zeros(len(series.times), bool)
        for job in self.job, *self.neighbours:
            if series.job in _ids(job):
                running |= _runs(job, series.times)
        return running

    def _series(self, since: float, until: float) -> list[CardSeries]:
        host, found = short_name(self.node.name), []
        for it in self.source.cards:
            if it.host == host and (inside := (since <= it.times) & (it.times < until)).any():
                found.append(CardSeries(host, it.card, it.job, it.times[inside], it.values[inside]))
        return found

    def _nodes(self, job: Job) -> list[Node]:
        return [node for node in job.nodes if node.name == self.node.name]

    def _indices(self, job: Job) -> set[Card]:
        gpus = (gpu for node in self._nodes(job) for gpu in node.gpus)
        return {gpu.index for gpu in gpus if gpu.index is not None and gpu.kind == "card"}


def _ids(job: Job) -> set[str]:
    return {job.id, job.label, job.alias} - {""}


def _runs(job: Job, times: Floats) -> Mask:
    return (job.start <= times) & (times < (job.end or np.inf))
