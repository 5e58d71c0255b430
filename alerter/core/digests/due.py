"""When a digest is due, which users or accounts it tells of, and what is remembered of that."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from alerter.core.digest import By, Digest
from alerter.core.digests.accounts import letters_to_accounts
from alerter.core.digests.history import History
from alerter.core.digests.reading import Finding, Reading
from alerter.core.digests.sums import ExcusedTime, Sums, about_of, judge, selected
from alerter.core.digests.users import letters_to_users
from alerter.core.memory.events import EventKind
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.letters import Letter
from alerter.core.memory.log import LogEntry, LogKind
from alerter.core.memory.mail import DigestMail, Letters
from alerter.core.memory.tables import Addressee, Changes, Memory
from alerter.core.notices import runs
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
    due: float
    since: float
    until: float
    verdicts: dict[str, tuple[Verdict, str]]  # by user or account, with the reason; the worst first
    letters: list[Letter]  # one for each user or account that is told of
    posted: list[Letter]  # the same, but with each sponsor's part as a letter of its own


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
            due = digest.latest(now, policy.calendar.zone)
            until = digest.period(due, policy.calendar.zone).until
            ready = memory.digest_done[name] < due <= final
            if ready and not _awaits_jobs(situation.view, until, now):
                plan.results.append(work_out(digest, policy, memory, history, due))
                _remember(plan.results[-1], memory, plan.changes)
                _notify_and_run(plan.results[-1], situation, plan.changes)
    for mail in mails_of((it for it in plan.results if not it.digest.shadow), policy, now):
        plan.changes.post(mail)
        plan.changes.log += (_log_entry(it, policy, now, mail.id) for it in mail.data.letters)
    for result in (it for it in plan.results if it.digest.shadow):
        plan.changes.log += (_log_entry(letter, policy, now) for letter in result.letters)
    return plan


def _log_entry(letter: Letter, policy: Policy, now: float, mail: str = "") -> LogEntry:
    digest = policy.digests[letter.digest]
    about = f"about the account {letter.account}, " if letter.overview else ""
    return LogEntry(
        now,
        LogKind.SHADOW_DIGEST if digest.shadow else EventKind.DIGEST,
        user=letter.user,
        rule=digest.name,
        detail=f"{about}to {', '.join(letter.to)}",
        rule_text=digest.text,
        evidence=Evidence(letter.since, letter.until, [letter.reason]),
        recipients=letter.to,
        mail=mail,
    )


def _notify_and_run(result: DigestResult, situation: Situation, changes: Changes) -> None:
    """Adds the posts of a digest's steps, and the commands for owners who were told before."""
    policy, digest, now = situation.policy, result.digest, situation.now
    for letter in result.letters:
        step = digest.step(letter.times)
        about = DigestMail(Letters([letter]), to=(), created=now, user=letter.user)
        about = identified(about, policy)
        if not digest.shadow:
            changes.notify(step.notify, about)
        if not step.run:
            continue
        run = runs.new(step.run, about, f"{digest.name} {letter.user} {result.until}", now)
        warned = situation.memory.digest_warned.get(_addressee(digest, letter.user), now)
        if digest.shadow or not policy.allow_run:
            runs.only_record(run, changes, now)
        elif warned < result.until:
            changes.runs[run.id] = run
        else:
            why = "not started: no mail of an earlier period has reached the owner"
            changes.record_all(about, EventKind.RUN_FAILED, now, why)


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
    for letter in (letter for each in results for letter in each.posted if letter.to):
        account = letter.account if SPONSOR in letter.to or letter.overview else ""
        shared[letter.user, frozenset(letter.to), account].append(letter)
    mails = (
        DigestMail(Letters(letters), to=letters[0].to, created=now, user=user, account=account)
        for (user, _, account), letters in shared.items()
    )
    return [identified(mail, policy) for mail in mails]


def work_out(
    digest: Digest, policy: Policy, memory: Memory, history: History, due: float
) -> DigestResult:
    """Judges each user or account as the digest does when it is `due`, and writes the letters."""
    period = digest.period(due, policy.calendar.zone)
    excused = ExcusedTime(policy, memory, history.snoozes(due - digest.reach - HOUR), due)
    reading = Reading(digest, period, policy, history, excused)
    verdicts, findings = _judge_all(reading, memory, _lapsed_since(digest, policy, memory, due))
    if not findings:
        letters = posted = list[Letter]()
    elif digest.by is By.ACCOUNT:
        letters = posted = letters_to_accounts(reading, findings)
    else:
        letters, posted = letters_to_users(reading, findings)
    return DigestResult(digest, due, *period, verdicts, letters, posted)


def _lapsed_since(digest: Digest, policy: Policy, memory: Memory, due: float) -> float:
    """When the period before began, if it was never judged, and otherwise 0.

    It may have been a good one, so it ends the periods in a row of those who were told before it.
    """
    zone = policy.calendar.zone
    # The latest period that ends before this one begins. Periods that overlap it are no gap.
    since, before = digest.period(due, zone).since, digest.latest(due, zone)
    while (period := digest.period(before, zone)).until > since:
        before = digest.latest(before - 1, zone)
    return period.since if before > memory.digest_done.get(digest.name, due) else 0


def _judge_all(
    reading: Reading, memory: Memory, lapsed_since: float
) -> tuple[dict[str, tuple[Verdict, str]], dict[str, Finding]]:
    """The verdict on each user or account, and the findings that are to be told."""
    digest, about = reading.digest, about_of(reading.digest.when)
    everybody, name_of = Sums.shared_in(digest.when), attrgetter(digest.by)
    sums: dict[str, Sums] = defaultdict(reading.empty_sums)
    for job, counted in selected(digest, reading.excused, reading.history.ended(*reading.period)):
        everybody.add(job)
        if counted:
            sums[name_of(job)].add(counted)
    if digest.by is By.ACCOUNT:
        sums.pop("", None)  # Jobs with no account are no group.

    verdicts, findings, low = {}, {}, 0
    for name in sorted(sums, key=lambda name: (-sums[name].hours[about].idle, name)):
        verdict, reason = judge(digest.when, sums[name], everybody, digest.coverage)
        addressee = _addressee(digest, name)
        if verdict is LOW and (low := low + 1) > digest.top:
            verdict, reason = OK, f"not among the top {digest.top:.0f}"
        # No job is held against its owner twice.
        elif verdict is LOW and memory.digest_told.get(addressee, 0) > reading.period.since:
            reason += " (waits: already told within this period)"
        elif verdict is LOW:
            before = memory.digest_streak.get(addressee, 0)
            in_a_row = memory.digest_told.get(addressee, 0) > lapsed_since
            findings[name] = Finding(sums[name], reason, int(before) + 1 if in_a_row else 1)
        verdicts[name] = verdict, reason
    return verdicts, findings


def _addressee(digest: Digest, name: str) -> Addressee:
    # An account is often named after a user, and a site can change a digest's `by`.
    stored = f"account {name}" if digest.by is By.ACCOUNT else name
    return Addressee(digest.name, digest.shadow, stored)


def _remember(result: DigestResult, memory: Memory, changes: Changes) -> None:
    digest = result.digest
    changes.digest_done[digest.name] = result.due
    for addressee, told in memory.digest_told.items():
        own = addressee.digest == digest.name and addressee.shadow == digest.shadow
        if own and told <= result.since:
            changes.digest_told[addressee] = changes.digest_streak[addressee] = None
            changes.digest_warned[addressee] = None
    for letter in result.letters:
        addressee = _addressee(digest, letter.subject)
        changes.digest_told[addressee] = result.until
        changes.digest_streak[addressee] = letter.times
        changes.digest_warned.pop(addressee, None)  # the periods in a row go on
