"""The life of a mail: made, held back, sent, and what each answer of the relay means."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from alerter.core.job import Job
from alerter.core.memory.tables import Changes, Mail, Memory, Notice
from alerter.core.notices import ladder
from alerter.core.policy import ADMINS, OWNER, SPONSOR, Policy

_BACK_OFF = (0, 15, 30, 60, 120, 300, 600)


def envelope(job: Job, to: tuple[str, ...], policy: Policy) -> tuple[object, ...]:
    """Notices with equal envelopes reach the same people, and share a mail."""
    account = job.account if SPONSOR in to else ""
    return job.user, frozenset(to), account, job.mail_user if policy.job_addresses else ""


def new_mail(
    policy: Policy,
    kind: str,
    to: tuple[str, ...],
    now: float,
    notices: Sequence[Notice] = (),
    data: dict[str, Any] | None = None,
    user: str = "",
    account: str = "",
) -> Mail:
    job = notices[0].job if notices else None
    about = (policy.cluster, kind, to, now, user, [notice.track for notice in notices], data)
    return Mail(
        id=hashlib.sha256(ascii(about).encode()).hexdigest()[:24],
        kind=kind,
        to=to,
        created=now,
        user=job.user if job else user,
        account=job.account if job and SPONSOR in to else account,
        mail_user=job.mail_user if job and policy.job_addresses else "",
        notices=list(notices),
        data=data or {},
    )


def tell_admins(policy: Policy, changes: Changes, now: float, **data: Any) -> None:
    """`data` has the `topic` by which the admin template chooses its words."""
    if policy.has_admins:
        mail = new_mail(policy, "admin", (ADMINS,), now, data=data)
        changes.outbox[mail.id] = mail


def rests_until(user: str, policy: Policy, memory: Memory) -> float:
    """When an owner may next be mailed."""
    last = memory.marks.get(f"owner {user}")
    return 0 if last is None or not policy.at_most_every else last + policy.at_most_every


def attempt(mail: Mail, now: float) -> Mail:
    """The mail as it is stored just before a try."""
    delay = _BACK_OFF[min(mail.tries, len(_BACK_OFF) - 1)]
    return replace(mail, tries=mail.tries + 1, next_try=now + delay)


def is_due(mail: Mail, now: float) -> bool:
    # A wait longer than any that we set means that the clock has been put back.
    return not 0 < mail.next_try - now <= _BACK_OFF[-1]


@dataclass
class Receipt:
    """What became of one try. A role stands for its address where none could be found."""

    owner: str = ""
    accepted: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # for good, and why
    deferred: dict[str, str] = field(default_factory=dict)
    relayed: bool = True  # a file in a folder is no warning


def settle(mail: Mail, receipt: Receipt, policy: Policy, memory: Memory, now: float) -> Changes:
    changes = Changes()
    done = mail.done | dict.fromkeys(receipt.accepted, True) | dict.fromkeys(receipt.refused, False)
    mail = replace(mail, done=done)
    to_owner = OWNER in mail.to
    decided = receipt.owner in done if to_owner else not receipt.deferred
    if decided and mail.settled is None:
        mail = replace(mail, settled=now)
        if mail.kind == "notice":
            reached = done[receipt.owner] if to_owner else any(done.values())
            _record(mail, reached, reached and receipt.relayed, memory, changes, now)
    changes.outbox[mail.id] = mail if receipt.deferred else None
    if receipt.refused and mail.kind != "admin":
        _tell_refusal(mail.user, receipt.refused, policy, memory, changes, now)
    return changes


def _tell_refusal(
    user: str, refused: dict[str, str], policy: Policy, memory: Memory, changes: Changes, now: float
) -> None:
    """A relay that refuses everybody costs the admins one mail a round, not one for each owner."""
    for mail in reversed(memory.outbox.values()):
        if not mail.tries and mail.data.get("topic") == "refused":
            owner = user if user == mail.data["owner"] else ""
            data = mail.data | {"owner": owner, "refused": mail.data["refused"] | refused}
            changes.outbox[mail.id] = replace(mail, data=data)
            return
    tell_admins(policy, changes, now, topic="refused", owner=user, refused=refused)


def _record(
    mail: Mail, reached: bool, warned: bool, memory: Memory, changes: Changes, now: float
) -> None:
    to_owner = OWNER in mail.to
    if to_owner:
        changes.marks[f"owner {mail.user}"] = now
    addresses = ", ".join(address for address, taken in mail.done.items() if taken == reached)
    for notice in mail.notices:
        changes.events.append(notice.event("mailed" if reached else "refused", now, addresses))
        if (track := memory.tracks.get(notice.track)) and track.waiting == mail.id:
            deadline = now + notice.wait if warned and notice.wait is not None else None
            track = ladder.told(track, notice.step, now, deadline, to_owner)
            changes.tracks[track.key] = replace(track, thread=track.thread or mail.id)
