"""The letters of a digest by account: totals of two periods, members, and jobs with causes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from alerter.core.digest import DigestPeriod
from alerter.core.digests.costs import CostTally
from alerter.core.digests.history import History, NamedCause
from alerter.core.digests.reading import Details, Finding, Reading
from alerter.core.digests.sums import Sums, hours_of, selected
from alerter.core.ended_job import EndedJob
from alerter.core.memory.diagnosis import Cause
from alerter.core.memory.letters import AccountPeriod, Letter, Member, Overview

_LATE_START = 0.1  # of a period: a cluster seldom has no job for so long
_OF_ALL_PARTS = {
    Cause.IDLE_SESSION,
    Cause.PAUSES,
    Cause.PART_STOPPED,
    Cause.NEVER_STARTED,
    Cause.STOPPED,
    Cause.FIRST_NODE_ONLY,
}
_OF_GPUS = {Cause.SPINNING, Cause.TOO_MANY_GPUS, Cause.CPU_PHASE, Cause.GPU_NOT_USED, Cause.STARVED}
# By what a letter is about: the causes that can explain its idle hours.
_EXPLAINING = {
    "gpu": _OF_ALL_PARTS | _OF_GPUS,
    "zero": _OF_ALL_PARTS | _OF_GPUS,
    "cpu": _OF_ALL_PARTS | {Cause.SERIAL},
    "mem": {Cause.EXCESS_MEMORY},
    "time": set(),
}


def letters_to_accounts(reading: Reading, findings: Mapping[str, Finding]) -> list[Letter]:
    """One letter for each account."""
    details = {
        account: Details(reading.digest.when, _main_resource(finding.sums))
        for account, finding in findings.items()
    }
    members: dict[str, dict[str, Member]] = defaultdict(dict)
    for job, counted in reading.jobs_of(findings):
        details[job.account].add(job, counted)
        member = members[job.account].setdefault(job.user, Member(job.user))
        member.jobs += 1
        member.hours.add(hours_of(counted, details[job.account].about))
        member.cpu.add(hours_of(counted, "cpu"))

    earlier = reading.digest.period(reading.period.since, reading.policy.calendar.zone)
    before, first_end = _totals_before(reading, earlier, findings)
    if first_end is None:
        ends = (job.end for job in reading.history.ended(*reading.period))
        known_from = _if_late(min(ends, default=0), reading.period)
    else:
        known_from = _if_late(first_end, earlier)
    letters = []
    for account, finding in findings.items():
        letters.append(letter := reading.letter("", account, finding, details[account]))
        letter.overview = Overview(
            now=AccountPeriod(letter.since, letter.jobs, finding.sums.hours, letter.costs),
            before=None if first_end is None else before[account],
            members=sorted(
                members[account].values(), key=lambda it: (-it.hours.idle, -it.hours.held, it.user)
            ),
            known_from=known_from,
        )
    _name_causes(letters, reading.history)
    return letters


def _if_late(first_end: float, period: DigestPeriod) -> float | None:
    """Returns `first_end` if it is so late that the history seems to begin within the period.

    A job's start would not tell, since a long job can have started weeks before the history.
    """
    late = first_end > period.since + _LATE_START * (period.until - period.since)
    return first_end if late else None


def _main_resource(sums: Sums) -> str:
    return "gpu" if sums.hours["gpu"].held else "cpu"


def _totals_before(
    reading: Reading, earlier: DigestPeriod, accounts: Collection[str]
) -> tuple[dict[str, AccountPeriod], float | None]:
    """The accounts' totals in the period before, and when its first job of any account ended."""
    sums = {account: reading.empty_sums() for account in accounts}
    costs = {account: CostTally() for account in accounts}
    first_end: float | None = None

    def their_jobs() -> Iterator[EndedJob]:
        nonlocal first_end
        for job in reading.history.ended(*earlier):
            if first_end is None or job.end < first_end:
                first_end = job.end
            if job.account in sums:
                yield job

    for job, counted in selected(reading.digest, reading.excused, their_jobs()):
        if counted:
            sums[job.account].add(counted)
            costs[job.account].add(job, counted)
    prices = reading.policy.prices
    totals = {
        account: AccountPeriod(earlier.since, own.jobs, own.hours, costs[account].costs(prices))
        for account, own in sums.items()
    }
    return totals, first_end


def _name_causes(letters: Sequence[Letter], history: History) -> None:
    """Gives each listed job the last cause that a notice named, of those that fit the letter."""
    if not (jobs := [similar.worst for letter in letters for similar in letter.worst]):
        return
    named: dict[str, list[NamedCause]] = {job.id: [] for job in jobs}
    for each in history.causes(min(job.start for job in jobs), max(job.end for job in jobs) + 1):
        named.get(each.job.rpartition("@")[0], []).append(each)
    for letter in letters:
        for similar in letter.worst:
            job = similar.worst
            # An id is used again, and a requeued job keeps its id, so only time tells runs apart.
            fitting = [
                each
                for each in named[job.id]
                if job.start <= each.at <= job.end and each.cause in _EXPLAINING[letter.about]
            ]
            similar.cause = max(fitting).cause if fitting else None
