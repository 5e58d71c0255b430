"""All that is remembered between cycles, and the changes that a cycle makes to it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import NamedTuple

from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.log import LogEntry, SentMail
from alerter.core.memory.mail import AnyMail, Cancel, DigestMail, Mail, Notice
from alerter.core.memory.objections import Objection
from alerter.core.memory.posts import Post, Run
from alerter.core.memory.tracks import Track, Trip
from alerter.core.queue import Waiting


class Moment(StrEnum):
    """Things of which only the last time is remembered. The values are stored."""

    DECIDED = "looked"
    SWEPT = "swept"
    SUMMARY_SENT = "summary"
    BREAKER_OVER = "breaker over"


class Addressee(NamedTuple):
    """One user under one digest. What a shadow digest told does not count once it is live."""

    digest: str
    shadow: bool
    user: str


@dataclass
class Changes:
    """New values by key, for each table of `Memory`. None deletes."""

    tracks: dict[str, Track | None] = field(default_factory=dict)
    outbox: dict[str, Mail | None] = field(default_factory=dict)
    cancels: dict[str, Cancel | None] = field(default_factory=dict)
    posts: dict[str, Post | None] = field(default_factory=dict)
    runs: dict[str, Run | None] = field(default_factory=dict)
    channel_told: dict[str, float | None] = field(default_factory=dict)
    objections: dict[str, Objection | None] = field(default_factory=dict)
    crossed_told: dict[str, float | None] = field(default_factory=dict)
    array_told: dict[str, tuple[float, int] | None] = field(default_factory=dict)
    not_helped: dict[str, Waiting | None] = field(default_factory=dict)
    trips: dict[str, Trip | None] = field(default_factory=dict)
    snoozed: dict[str, float | None] = field(default_factory=dict)
    last: dict[Moment, float | None] = field(default_factory=dict)
    owner_mailed: dict[str, float | None] = field(default_factory=dict)
    outages: dict[float, float | None] = field(default_factory=dict)
    group_outages: dict[str, Trip | None] = field(default_factory=dict)
    trouble_began: dict[str, float | None] = field(default_factory=dict)
    trouble_told: dict[str, float | None] = field(default_factory=dict)
    digest_done: dict[str, float | None] = field(default_factory=dict)
    digest_told: dict[Addressee, float | None] = field(default_factory=dict)
    digest_streak: dict[Addressee, float | None] = field(default_factory=dict)
    digest_warned: dict[Addressee, float | None] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    log: list[LogEntry] = field(default_factory=list)
    sent: list[SentMail] = field(default_factory=list)

    def record(
        self,
        notice: Notice,
        what: EventKind,
        now: float,
        detail: str = "",
        *,
        deadline: float | None = None,
        action_at: float | None = None,
        recipients: tuple[str, ...] = (),
        mail: str = "",
    ) -> None:
        """Adds what became of a notice to the job's events and to the log."""
        job, evidence = notice.job, notice.evidence
        reason = "; ".join(evidence.findings)
        self.events.append(Event(now, job.key, notice.rule, what, notice.step, detail, reason))
        idle = evidence.diagnosis.idle if evidence.diagnosis else []
        idle_nodes = {part.node for part in idle if part.gpu is None}
        self.log.append(
            LogEntry(
                at=now,
                what=what,
                job=job.key,
                label=job.label,
                user=job.user,
                rule=notice.rule,
                step=notice.step,
                detail=detail,
                rule_text=notice.rule_text,
                evidence=evidence,
                idle_gpus=sum(part.gpu is not None for part in idle),
                idle_cores=sum(node.cores for node in job.nodes if node.name in idle_nodes),
                deadline=deadline,
                action_at=action_at,
                recipients=recipients,
                mail=mail,
                waiting_jobs=notice.waiting_jobs,
            )
        )

    def record_all(self, about: Mail, what: EventKind, now: float, detail: str) -> None:
        """Like `record`, for each notice or letter that a post or a command is about."""
        for notice in about.notices:
            self.record(notice, what, now, detail)
        for letter in about.data.letters if isinstance(about, DigestMail) else ():
            self.log.append(
                LogEntry(now, what, user=letter.user, rule=letter.digest, detail=detail)
            )

    def notify(self, channels: Iterable[str], about: AnyMail) -> None:
        """Adds a post for each of these channels. `about` must have its id."""
        for channel in channels:
            key = hashlib.sha256(f"{about.id} {channel}".encode()).hexdigest()[:24]
            self.posts[key] = Post(key, channel, about)

    def post(self, mail: Mail) -> None:
        """Puts a mail in the outbox."""
        self.outbox[mail.id] = mail

    def mails(self) -> list[Mail]:
        """The mails that are new or changed."""
        return [mail for mail in self.outbox.values() if mail]


TABLES = [each.name for each in fields(Changes) if each.default_factory is dict]


@dataclass
class Memory:
    """The tables, as they are stored."""

    tracks: dict[str, Track] = field(default_factory=dict)
    outbox: dict[str, Mail] = field(default_factory=dict)
    cancels: dict[str, Cancel] = field(default_factory=dict)  # by job
    posts: dict[str, Post] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    channel_told: dict[str, float] = field(default_factory=dict)  # when admins heard of its failure
    objections: dict[str, Objection] = field(default_factory=dict)  # by track
    crossed_told: dict[str, float] = field(default_factory=dict)  # by node: when last suspected
    array_told: dict[str, tuple[float, int]] = field(default_factory=dict)  # as `Track.told`
    # By their kind: the waiting jobs that a cancel did not start.
    not_helped: dict[str, Waiting] = field(default_factory=dict)
    trips: dict[str, Trip] = field(default_factory=dict)
    snoozed: dict[str, float] = field(default_factory=dict)  # by job: when its claim was first seen
    last: dict[Moment, float] = field(default_factory=dict)
    owner_mailed: dict[str, float] = field(default_factory=dict)  # by user: the last notice's time
    outages: dict[float, float] = field(default_factory=dict)  # by its start: when it was over
    group_outages: dict[str, Trip] = field(default_factory=dict)  # those of some jobs only
    trouble_began: dict[str, float] = field(default_factory=dict)  # by the watchdog's name for it
    trouble_told: dict[str, float] = field(default_factory=dict)
    digest_done: dict[str, float] = field(default_factory=dict)  # by name: its last period's end
    digest_told: dict[Addressee, float] = field(default_factory=dict)  # the last letter's period
    digest_streak: dict[Addressee, float] = field(default_factory=dict)  # periods told in a row
    # When the relay first accepted a letter for the owner, in these periods in a row.
    digest_warned: dict[Addressee, float] = field(default_factory=dict)
    open: dict[str, Track] = field(default_factory=dict)  # the tracks that are not closed

    def apply(self, changes: Changes) -> None:
        """Makes these changes here. Storing them is up to the caller."""
        for name in TABLES:
            table = getattr(self, name)
            for key, value in getattr(changes, name).items():
                if value is None:
                    table.pop(key, None)
                else:
                    table[key] = value
        for key, track in changes.tracks.items():
            if track is None or track.closed is not None:
                self.open.pop(key, None)
            else:
                self.open[key] = track

    def as_changes(self) -> Changes:
        """The changes that make an empty memory equal to this one."""
        changes = Changes()
        for name in TABLES:
            getattr(changes, name).update(getattr(self, name))
        return changes

    def copy(self) -> "Memory":
        """A copy that later changes to this one do not reach."""
        return Memory(**{each.name: dict(getattr(self, each.name)) for each in fields(self)})
