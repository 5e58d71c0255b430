"""One digest's reading of one period, and the letter that it starts for a user or an account."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import attrgetter

from alerter.core.condition import Condition
from alerter.core.digest import By, Digest, DigestPeriod
from alerter.core.digests.costs import CostTally
from alerter.core.digests.history import History
from alerter.core.digests.sums import ExcusedTime, Sums, about_of, low_use, selected
from alerter.core.digests.worst import WorstJobs
from alerter.core.ended_job import EndedJob
from alerter.core.memory.letters import Letter
from alerter.core.policy import Policy


@dataclass(frozen=True)
class Finding:
    """A user or an account that is to get a letter."""

    sums: Sums
    reason: str
    times: int  # periods in a row


class Details:
    """What is collected only for those who get a letter."""

    def __init__(self, when: Condition, default: str = "cpu") -> None:
        """`default` is the letter's topic where the condition names no resource."""
        self.about = about_of(when, default)
        self.worst, self.costs = WorstJobs(self.about, low_use(when, self.about)), CostTally()

    def add(self, job: EndedJob, counted: EndedJob) -> None:
        """Adds a job. `counted` is the same job without its exempt time."""
        self.worst.add(job, counted)
        self.costs.add(job, counted)


@dataclass(frozen=True)
class Reading:
    """All that is needed to go through the jobs of a digest's period."""

    digest: Digest
    period: DigestPeriod
    policy: Policy
    history: History
    excused: ExcusedTime

    def empty_sums(self) -> Sums:
        """Sums for one user or account. An account's mail shows both its CPUs and its GPUs."""
        also = ("cpu", "gpu") if self.digest.by is By.ACCOUNT else ()
        return Sums.wanted_by(self.digest.when, *also)

    def jobs_of(self, names: Collection[str]) -> Iterator[tuple[EndedJob, EndedJob]]:
        """Each job of these users or accounts that counts, and the part of it that does."""
        name_of = attrgetter(self.digest.by)
        jobs = (job for job in self.history.ended(*self.period) if name_of(job) in names)
        for job, counted in selected(self.digest, self.excused, jobs):
            if counted:
                yield job, counted

    def letter(self, user: str, account: str, finding: Finding, details: Details) -> Letter:
        """The letter that tells of a finding."""
        return Letter(
            digest=self.digest.name,
            user=user,
            to=self.digest.step(finding.times).to,
            account=account,
            since=self.period.since,
            until=self.period.until,
            times=finding.times,
            about=details.about,
            jobs=finding.sums.jobs,
            hours=finding.sums.hours[details.about],
            worst=list(details.worst.entries()),
            reason=finding.reason,
            advice=self.digest.advice,
            calendar_month=self.digest.calendar_month,
            costs=details.costs.costs(self.policy.prices),
        )
