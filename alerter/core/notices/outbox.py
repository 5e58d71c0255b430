"""The life of a mail: made, held back, sent, and what each answer of the relay means."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from msgspec import json
from msgspec.structs import replace

from alerter.core import units
from alerter.core.job import Job
from alerter.core.memory.alerts import Alert, MailRefused
from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.log import SentMail
from alerter.core.memory.mail import (
    AdminMail,
    DigestMail,
    Mail,
    MailKind,
    Notice,
    NoticeMail,
    SummaryMail,
)
from alerter.core.memory.tables import Addressee, Changes, Memory
from alerter.core.memory.tracks import array_key
from alerter.core.notices import ladder
from alerter.core.notices.plan import HOLDS_ALL, Plan, Situation
from alerter.core.policy import ADMINS, OWNER, SPONSOR, Policy

_BACK_OFF = (0, 15, 30, 60, 120, 300, 600)
M = TypeVar("M", bound=Mail)


class Envelope(NamedTuple):
    """Notices with equal envelopes reach the same people, and share a mail."""

    user: str
    to: frozenset[str]
    account: str
    mail_user: str


def envelope(job: Job, to: tuple[str, ...], policy: Policy) -> Envelope:
    """All that decides who gets a mail about this job."""
    account = job.account if SPONSOR in to else ""
    return Envelope(job.user, frozenset(to), account, job.mail_user if policy.job_addresses else "")


def identified(mail: M, policy: Policy) -> M:
    """The new mail with its id. The same decision always gives the same id."""
    content = policy.cluster.encode() + json.encode(replace(mail, notices=[]))
    content += json.encode([notice.track for notice in mail.notices])
    return replace(mail, id=hashlib.sha256(content).hexdigest()[:24])


def about_jobs(
    kind: type[M], notices: list[Notice], to: tuple[str, ...], policy: Policy, now: float
) -> M:
    """A new mail for notices that have the same envelope."""
    user, _, account, mail_user = envelope(notices[0].job, to, policy)
    mail = kind(
        to=to, created=now, user=user, account=account, mail_user=mail_user, notices=notices
    )
    return identified(mail, policy)


def tell_admins(
    alert: Alert, policy: Policy, changes: Changes, now: float, but_not: str = ""
) -> None:
    """Sends an alert to the admins' addresses and channels, `but_not` to the channel so named."""
    to_admins(AdminMail(alert, to=(ADMINS,), created=now), policy, changes, but_not)


def to_admins(
    mail: AdminMail | SummaryMail, policy: Policy, changes: Changes, but_not: str = ""
) -> None:
    """Like `tell_admins`, for a mail that has no id yet."""
    mail = identified(mail, policy)
    if policy.has_admins:
        changes.post(mail)
    changes.notify((name for name in policy.admin_channels if name != but_not), mail)


def is_unsent_notice(mail: Mail) -> bool:
    """Whether this is a step's mail for which its ladders still wait."""
    return isinstance(mail, NoticeMail) and mail.settled is None


def why_held(
    situation: Situation, plan: Plan, kind: MailKind, user: str, to: tuple[str, ...]
) -> str:
    """Why a mail cannot go now. A mail about a cancel, or to others than the owner, always can."""
    if OWNER not in to or kind is MailKind.CANCELLED:
        return ""
    if plan.tripped:
        return HOLDS_ALL
    if not situation.in_sending_hours:
        return "it is outside the sending hours"
    rest, last = situation.policy.at_most_every, situation.memory.owner_mailed.get(user)
    if kind is MailKind.NOTICE and rest and last is not None and situation.now < last + rest:
        return f"its owner gets at most one mail in {units.span(rest)}"
    return ""


def update_waiting(situation: Situation, plan: Plan) -> list[Mail]:
    """Drops the notices that no longer hold. Returns the mails that may go when they are due."""
    free = []
    for stored in situation.memory.outbox.values():
        mail = _still_true(stored, situation, plan) if is_unsent_notice(stored) else stored
        if mail is None:
            continue
        if mail.settled is not None or not why_held(situation, plan, mail.kind, mail.user, mail.to):
            free.append(mail)
    return free


def _still_true(mail: Mail, situation: Situation, plan: Plan) -> Mail | None:
    """The mail with only the notices that can go now, or None if it has no such notice."""
    changes, stored = plan.changes, situation.memory.tracks
    pairs = [(it, changes.tracks.get(it.track, stored.get(it.track))) for it in mail.notices]
    kept = [(notice, track) for notice, track in pairs if track and track.waiting == mail.id]
    can_go = any(track.paused is None for _, track in kept)
    if can_go:
        # The mail goes without the jobs whose tracks are paused. They fall due again later.
        for track in (track for _, track in kept if track.paused is not None):
            changes.tracks[track.key] = replace(track, waiting="")
        kept = [(notice, track) for notice, track in kept if track.paused is None]
    if len(kept) < len(pairs):
        mail = replace(mail, notices=[notice for notice, _ in kept])
        changes.outbox[mail.id] = mail if kept else None
    return mail if can_go else None


def attempt(mail: Mail, now: float) -> Mail:
    """The mail as it is stored just before a try."""
    return replace(mail, tries=mail.tries + 1, next_try=now + back_off(mail.tries))


def back_off(tries: int) -> float:
    """The seconds from a try to the next, where so many have failed before it."""
    return _BACK_OFF[min(tries, len(_BACK_OFF) - 1)]


def already_copied(mail: Mail, policy: Policy, memory: Memory, now: float) -> set[str]:
    """The addresses that got each of this mail's notices within `repeat`, in earlier mails.

    Those mails were dropped while they waited for another recipient, as when the job recovered.
    """

    def copied(notice: Notice) -> set[str]:
        track, rule = memory.tracks.get(notice.track), policy.rules.get(notice.rule)
        if not track or not rule:
            return set()
        repeat = rule.repeat_after(track.told.get(notice.step, (0, 0))[1] + 1)
        return {who for who, at in track.copies.get(notice.step, {}).items() if now < at + repeat}

    if not is_unsent_notice(mail) or not mail.notices:
        return set()
    return set.intersection(*map(copied, mail.notices))


def is_due(mail: Mail, now: float) -> bool:
    """Whether the mail's back-off is over."""
    # A wait longer than any that we set means that the clock has been put back.
    return not 0 < mail.next_try - now <= _BACK_OFF[-1]


@dataclass
class Receipt:
    """What became of one try. Where no address was found, the role stands in its place."""

    owner: str = ""
    accepted: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # for good, and why
    deferred: dict[str, str] = field(default_factory=dict)
    relayed: bool = True  # a file in a folder is no warning
    sent: SentMail | None = None  # its words, if anybody accepted them


def settle(mail: Mail, receipt: Receipt, policy: Policy, memory: Memory, now: float) -> Changes:
    """What a try changes: the mail leaves the outbox or waits, and its ladders may move on."""
    changes = Changes()
    done = mail.done | dict.fromkeys(receipt.accepted, True) | dict.fromkeys(receipt.refused, False)
    # The words that count are those that the owner got, or else the first that went out.
    if receipt.sent and (receipt.owner in receipt.accepted or not any(mail.done.values())):
        addresses = ", ".join(address for address, taken in done.items() if taken)
        changes.sent.append(replace(receipt.sent, recipients=addresses))
    mail = replace(mail, done=done)
    to_owner = OWNER in mail.to
    decided = receipt.owner in done if to_owner else not receipt.deferred
    if decided and mail.settled is None:
        mail = replace(mail, settled=now)
        reached = done[receipt.owner] if to_owner else any(done.values())
        if isinstance(mail, NoticeMail):
            _move_ladders(mail, reached, reached and receipt.relayed, memory, changes, now)
        elif isinstance(mail, DigestMail) and reached:
            _note_named_jobs(mail, changes, now)
    if isinstance(mail, DigestMail) and receipt.relayed and receipt.owner in receipt.accepted:
        for letter in mail.data.letters:
            if (addressee := Addressee(letter.digest, False, letter.user)) in memory.digest_told:
                changes.digest_warned[addressee] = memory.digest_warned.get(addressee, now)
    if is_unsent_notice(mail) and (answered := [*receipt.accepted, *receipt.refused]):
        _note_copies(mail, answered, memory, changes, now)
    changes.outbox[mail.id] = mail if receipt.deferred else None
    if receipt.refused and not isinstance(mail, AdminMail):
        _tell_refusal(mail.user, receipt.refused, policy, memory, changes, now)
    return changes


def _note_named_jobs(mail: DigestMail, changes: Changes, now: float) -> None:
    """Records an event for each job that this digest's mail names."""
    addresses = ", ".join(address for address, taken in mail.done.items() if taken)
    for letter in mail.data.letters:
        for key in (similar.worst.job().key for similar in letter.worst):
            event = Event(now, key, letter.digest, EventKind.DIGEST, 0, addresses, letter.reason)
            changes.events.append(event)


def _note_copies(
    mail: Mail, addresses: list[str], memory: Memory, changes: Changes, now: float
) -> None:
    """Records the copies on the tracks, which outlast a mail that is dropped."""
    for notice in mail.notices:
        if track := memory.tracks.get(notice.track):
            copies = track.copies.get(notice.step, {}) | dict.fromkeys(addresses, now)
            changes.tracks[track.key] = replace(track, copies=track.copies | {notice.step: copies})


def _tell_refusal(
    user: str, refused: dict[str, str], policy: Policy, memory: Memory, changes: Changes, now: float
) -> None:
    """Adds to an alert that still waits, so that admins get one mail and not one for each owner."""
    for mail in reversed(memory.outbox.values()):
        if isinstance(mail, AdminMail) and isinstance(mail.data, MailRefused) and not mail.tries:
            owner = user if user == mail.data.owner else ""
            changes.post(replace(mail, data=MailRefused(owner, mail.data.refused | refused)))
            return
    tell_admins(MailRefused(user, refused), policy, changes, now)


def _move_ladders(
    mail: Mail, reached: bool, warned: bool, memory: Memory, changes: Changes, now: float
) -> None:
    to_owner = OWNER in mail.to
    if to_owner:
        changes.owner_mailed[mail.user] = now
    addresses = tuple(address for address, taken in mail.done.items() if taken == reached)
    what = EventKind.MAILED if reached else EventKind.REFUSED
    for notice in mail.notices:
        announced = now + notice.earliest_cancel if warned and notice.wait is not None else None
        changes.record(
            notice,
            what,
            now,
            ", ".join(addresses),
            deadline=announced,
            action_at=now + notice.run_wait if warned and notice.run_wait is not None else None,
            recipients=addresses,
            mail=mail.id,
        )
        if (track := memory.tracks.get(notice.track)) and track.waiting == mail.id:
            track = ladder.told(track, notice.step, now, to_owner, notice if warned else None)
            changes.tracks[track.key] = replace(track, thread=track.thread or mail.id)
            if notice.job.array:
                key = array_key(notice.job, track, notice.step)
                changes.array_told[key] = track.told[notice.step]
