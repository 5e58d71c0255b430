"""When a digest is due, which users it tells, and what is remembered of that."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from alerter.core.digest import Digest
from alerter.core.digests.history import History
from alerter.core.digests.sums import ExcusedTime, Sums, about_of, judge, selected
from alerter.core.digests.worst import WorstJobs
from alerter.core.memory.letters import Letter
from alerter.core.memory.mail import DigestMail, Letters
from alerter.core.memory.tables import Addressee, Changes, Memory
from alerter.core.notices.outbox import identified
from alerter.core.notices.plan import Situation
from alerter.core.policy import SPONSOR, Policy
from alerter.core.units import HOUR
from alerter.core.verdict import LOW, OK, Verdict
from alerter.core.view import View

_STORE_PATIENCE = HOUR


@dataclass(frozen=True)
class DigestResult:
    """One digest over one period."""

    digest: Digest
    since: float
    until: float
    verdicts: dict[str, tuple[Verdict, str]]  # by user, with the reason; the most waste first
    letters: list[Letter]


@dataclass
class DigestPlan:
    """The digests that go now. Their mails are among the changes."""

    results: list[DigestResult] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)


def due_since(policy: Policy, memory: Memory, now: float) -> float:
    """The latest time at which a digest fell due that has not gone yet, or 0."""
    times = {name: it.latest(now, policy.calendar.zone) for name, it in policy.digests.items()}
    return max(
        (at for name, at in times.items() if at > memory.digest_done.get(name, now)), default=0
    )


def plan_digests(
    situation: Situation, history: History, complete_until: float, tripped: bool
) -> DigestPlan:
    """Plans each digest whose latest period is over and complete. Earlier missed periods lapse.

    Accounting has given the jobs that ended up to `complete_until`. While the breaker is
    `tripped`, digests wait. They also wait for jobs that a failed source hides.
    """
    policy, memory, now, plan = situation.policy, situation.memory, situation.now, DigestPlan()
    working = (usage.until for usage in situation.view.usage if not usage.error)
    final = min((now, complete_until, *working))
    for name, digest in policy.digests.items():
        if name not in memory.digest_done:
            plan.changes.digest_done[name] = now  # a new digest first goes at its next time
        elif not tripped and situation.in_sending_hours:
            until = digest.latest(now, policy.calendar.zone)
            due = memory.digest_done[name] < until <= final
            if due and not _awaits_jobs(situation.view, until, now):
                plan.results.append(work_out(digest, policy, memory, history, until))
                _remember(plan.results[-1], memory, plan.changes)
    for mail in mails_of((it for it in plan.results if not it.digest.shadow), policy, now):
        plan.changes.post(mail)
    return plan


def _awaits_jobs(view: View, until: float, now: float) -> bool:
    """Whether a source that has failed may yet add jobs, or their use, to a period."""
    roster = view.roster
    # Without a listing we cannot tell which of the running jobs have ended.
    if view.listing_error and (roster.running(now) & (roster.start < until)).any():
        return True
    # A store may stay down for long. Then the hours that it did not give count as unmeasured.
    return now < until + _STORE_PATIENCE and any(
        ((usage.until < roster.end) & (roster.end <= until)).any()
        for usage in view.usage
        if usage.error
    )


def mails_of(results: Iterable[DigestResult], policy: Policy, now: float) -> list[DigestMail]:
    """The mails for these results. Letters that reach the same people share a mail."""
    shared: dict[tuple[str, frozenset[str], str], list[Letter]] = defaultdict(list)
    for letter in (letter for each in results for letter in each.letters):
        account = letter.account if SPONSOR in letter.to else ""
        shared[letter.user, frozenset(letter.to), account].append(letter)
    mails = (
        DigestMail(Letters(letters), to=letters[0].to, created=now, user=user, account=account)
        for (user, _, account), letters in shared.items()
    )
    return [identified(mail, policy) for mail in mails]


def work_out(
    digest: Digest, policy: Policy, memory: Memory, history: History, until: float
) -> DigestResult:
    """Judges each user over the period that ends at `until`, and writes the letters."""
    since, about = digest.since(until, policy.calendar.zone), about_of(digest.when)
    excused = ExcusedTime(policy, memory, history.snoozes(since), until)
    everybody = Sums.shared_in(digest.when)
    sums: dict[str, Sums] = defaultdict(lambda: Sums.wanted_by(digest.when))
    for job, counted in selected(digest, excused, history.ended(since, until)):
        everybody.add(job)
        if counted:
            sums[job.user].add(counted)

    verdicts, due, low = {}, {}, 0
    for user in sorted(sums, key=lambda user: (-sums[user].hours[about].idle, user)):
        verdict, reason = judge(digest.when, sums[user], everybody, digest.coverage)
        if verdict is LOW and (low := low + 1) > digest.top:
            verdict, reason = OK, f"not among the top {digest.top:.0f}"
        # No job is held against its owner twice.
        elif verdict is LOW and memory.digest_told.get(_addressee(digest, user), 0) > since:
            reason += " (waits: already told within this period)"
        elif verdict is LOW:
            due[user] = WorstJobs(about)
        verdicts[user] = verdict, reason

    theirs = (job for job in (history.ended(since, until) if due else ()) if job.user in due)
    for job, counted in selected(digest, excused, theirs):
        if counted:
            due[job.user].add(job, counted)
    letters = []
    for user, worst in due.items():
        times = int(memory.digest_streak.get(_addressee(digest, user), 0)) + 1
        letters.append(
            Letter(
                digest=digest.name,
                user=user,
                to=digest.step(times).to,
                account=max(worst.by_account, key=worst.by_account.__getitem__, default=""),
                since=since,
                until=until,
                times=times,
                about=about,
                jobs=sums[user].jobs,
                hours=sums[user].hours[about],
                worst=list(worst.entries()),
                reason=verdicts[user][1],
                advice=digest.advice,
            )
        )
    return DigestResult(digest, since, until, verdicts, letters)


def _addressee(digest: Digest, user: str) -> Addressee:
    return Addressee(digest.name, digest.shadow, user)


def _remember(result: DigestResult, memory: Memory, changes: Changes) -> None:
    digest = result.digest
    changes.digest_done[digest.name] = result.until
    for addressee, told in memory.digest_told.items():
        if addressee == _addressee(digest, addressee.user) and told <= result.since:
            changes.digest_told[addressee] = changes.digest_streak[addressee] = None
    for letter in result.letters:
        changes.digest_told[_addressee(digest, letter.user)] = result.until
        changes.digest_streak[_addressee(digest, letter.user)] = letter.times
