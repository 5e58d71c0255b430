"""Each candidate's flagged jobs, with their causes and their hours."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from alerter.core.job import Job
from alerter.core.memory.diagnosis import Cause
from alerter.core.memory.events import EventKind
from alerter.observation.known_jobs import KnownJobs
from alerter.preview.replay import FLAGGING, Outcome
from alerter.preview.tune.grid import Candidate
from alerter.preview.tune.hours import Hours, timelines
from alerter.preview.tune.one_pass import OnePass


@dataclass(frozen=True)
class Flagged:
    """One job, as it was at its first notice, and what came of it."""

    job: Job
    at: float
    cause: Cause | None
    went_on_to_work: bool
    hours: dict[str, Hours] = field(default_factory=dict)  # by resource, where it was measured


@dataclass(frozen=True)
class Result:
    """What one candidate would have done."""

    candidate: Candidate
    mails: int  # for a shadow rule, the notices that it would have recorded
    flagged: dict[str, Flagged]  # by the job's key


def total(flagged: Iterable[Flagged], resource: str) -> Hours:
    """The sum of these jobs' hours."""
    each = (it.hours.get(resource, Hours()) for it in flagged)
    return Hours(*map(sum, zip(*each, strict=True)))


def results_of(
    tried: OnePass,
    outcomes: Sequence[Outcome],
    until: float,
    now: float,
    progress: Callable[[float], None] = lambda share: None,
) -> list[Result]:
    """Fetches each flagged job's run once, for all candidates. Raises Failure.

    A job counts to its real end, or to `until` if it has not ended.
    """
    pairs = list(zip(tried.candidates, outcomes, strict=True))
    jobs = next(outcome.jobs for candidate, outcome in pairs if candidate.current)
    results = [_result(tried.name, candidate, outcome, jobs) for candidate, outcome in pairs]
    flagged = [jobs[key] for key in sorted({key for it in results for key in it.flagged})]
    ends = {job.key: min(job.end or until, max(now, until)) for job in flagged}
    measured = timelines(flagged, ends, tried.observer, KnownJobs(jobs.values()))
    for number, (job, found) in enumerate(measured, 1):
        for each in filter(None, (result.flagged.get(job.key) for result in results)):
            for resource, timeline in found.items():
                each.hours[resource] = timeline.split_at(each.at, each.went_on_to_work)
        progress(number / len(flagged))
    return results


def _result(name: str, candidate: Candidate, outcome: Outcome, jobs: dict[str, Job]) -> Result:
    notices = [entry for entry in outcome.log if entry.rule == name and entry.what in FLAGGING]
    flagged: dict[str, Flagged] = {}
    for entry in notices:
        if entry.job not in flagged:
            cause = entry.evidence.cause if entry.evidence else None
            worked = entry.job in outcome.worked[name]
            flagged[entry.job] = Flagged(jobs[entry.job], entry.at, cause, worked)
    mails = sum(any(notice.rule == name for notice in mail.notices) for mail in outcome.mails)
    return Result(candidate, mails + sum(it.what is EventKind.SHADOW for it in notices), flagged)
