"""Digests: at set times, each user's ended jobs are added up and judged."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from msgspec import to_builtins

from alerter.core.digests import facts as digestfacts
from alerter.core.digests.facts import LOW, OK, Sums
from alerter.core.digests.letter import Letter, Worst
from alerter.core.digests.scope import ExcusedTime, selected
from alerter.core.ended_job import EndedJob
from alerter.core.memory.tables import Changes, Mail, Memory
from alerter.core.notices.outbox import new_mail
from alerter.core.policy import SPONSOR, Digest, Policy
from alerter.core.selector import Selector
from alerter.core.view import View

Ended = Callable[[float, float], Iterable[EndedJob]]  # the jobs that ended in a period


@dataclass(frozen=True)
class Ledger:
    """The history, as `decide` reads it."""

    ended: Ended
    asked: float = math.inf  # when accounting was last asked
    # The admins' snoozes that can cover a job which ended after some time, lapsed ones too.
    snoozes: Callable[[float], Sequence[Selector]] = lambda since: ()


@dataclass(frozen=True)
class DigestResult:
    """One digest over one period."""

    digest: Digest
    since: float
    until: float
    verdicts: dict[str, tuple[str, str]]  # by user, with the reason; the most waste first
    letters: list[Letter]


def _mark(digest: Digest, *more: str) -> str:
    """What a shadow digest would have told counts for nothing once it is live."""
    return "\t".join(("digest", digest.name, "shadow" * bool(more and digest.shadow), *more))


def due_since(policy: Policy, memory: Memory, now: float) -> float:
    """The latest time at which a digest fell due that has not gone yet, or 0."""
    times = ((it.latest(now, policy.calendar.zone), _mark(it)) for it in policy.digests.values())
    return max((time for time, mark in times if time > memory.marks.get(mark, now)), default=0)


def enrol(policy: Policy, memory: Memory, changes: Changes, now: float) -> None:
    """A new digest first goes at its next time."""
    marks = [_mark(digest) for digest in policy.digests.values()]
    changes.marks.update((mark, now) for mark in marks if mark not in memory.marks)


def issue(
    policy: Policy, view: View, memory: Memory, ledger: Ledger, changes: Changes, now: float
) -> list[DigestResult]:
    """Each digest's latest, once the history has all its jobs. Earlier missed ones lapse."""
    final = min((now, ledger.asked, *(usage.until for usage in view.usage if not usage.error)))
    editions = []
    for digest in policy.digests.values():
        until = digest.latest(now, policy.calendar.zone)
        if memory.marks.get(_mark(digest), now) < until <= final:
            changes.marks[_mark(digest)] = until
            editions.append(edition(digest, policy, memory, ledger, until))
            _remember(editions[-1], memory, changes)
    live = (each for each in editions if not each.digest.shadow)
    changes.outbox.update((mail.id, mail) for mail in mails(live, policy, now))
    return editions


def mails(editions: Iterable[DigestResult], policy: Policy, now: float) -> list[Mail]:
    """Letters that reach the same people share a mail."""
    shared: dict[tuple[str, frozenset[str], str], list[Letter]] = defaultdict(list)
    for letter in (letter for each in editions for letter in each.letters):
        account = letter.account if SPONSOR in letter.to else ""
        shared[letter.user, frozenset(letter.to), account].append(letter)
    return [
        new_mail(policy, "digest", it[0].to, now, (), {"letters": to_builtins(it)}, user, account)
        for (user, _, account), it in shared.items()
    ]


def edition(
    digest: Digest, policy: Policy, memory: Memory, ledger: Ledger, until: float
) -> DigestResult:
    since, about = digest.since(until, policy.calendar.zone), digestfacts.about_of(digest.when)
    ended, excused = ledger.ended, ExcusedTime(policy, memory, ledger.snoozes(since), until)
    everybody = Sums.shared_in(digest.when)
    sums: dict[str, Sums] = defaultdict(lambda: Sums.wanted_by(digest.when))
    for job, counted in selected(digest, excused, ended(since, until)):
        everybody.add(job)
        if counted:
            sums[job.user].add(counted)
    verdicts, low = {}, 0
    for user in sorted(sums, key=lambda user: (-sums[user].hours[about].idle, user)):
        verdicts[user] = digestfacts.judge(digest.when, sums[user], everybody, digest.coverage)
        if verdicts[user][0] == LOW and (low := low + 1) > digest.top:
            verdicts[user] = OK, f"not among the top {digest.top:.0f}"
    due = {}
    for user, (verdict, reason) in verdicts.items():
        # No job is held against its owner twice.
        if verdict == LOW and memory.marks.get(_mark(digest, "told", user), 0) > since:
            verdicts[user] = LOW, f"{reason} (waits: already told within this period)"
        elif verdict == LOW:
            due[user] = Worst(about)
    theirs = (job for job in (ended(since, until) if due else ()) if job.user in due)
    for job, counted in selected(digest, excused, theirs):
        if counted:
            due[job.user].add(job, counted)
    letters = []
    for user, worst in due.items():
        times = int(memory.marks.get(_mark(digest, "times", user), 0)) + 1
        account = max(worst.by_account, key=worst.by_account.__getitem__, default="")
        letters.append(
            Letter(
                digest.name, user, digest.recipients(times), account, since, until, times, about,
                sums[user].jobs, sums[user].hours[about], list(worst.entries()),
                verdicts[user][1], digest.advice,
            )
        )  # fmt: skip
    return DigestResult(digest, since, until, verdicts, letters)


def _remember(found: DigestResult, memory: Memory, changes: Changes) -> None:
    digest = found.digest
    prefix = _mark(digest, "told", "")
    for key, told in memory.marks.items():
        if key.startswith(prefix) and told <= found.since:
            changes.marks[key] = None
            changes.marks[_mark(digest, "times", key.removeprefix(prefix))] = None
    for letter in found.letters:
        changes.marks[_mark(digest, "told", letter.user)] = found.until
        changes.marks[_mark(digest, "times", letter.user)] = letter.times
