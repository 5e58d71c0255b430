"""The mails in the outbox, and the notices and cancels that they tell of."""

import math
from enum import StrEnum

from msgspec import Struct

from alerter.core.job import Job
from alerter.core.memory.alerts import Alert
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.letters import Letter
from alerter.core.memory.tracks import track_key
from alerter.core.queue import Waiting


class Notice(Struct, frozen=True, omit_defaults=True):
    """One step that is due for one job, with the evidence for it."""

    job: Job
    rule: str
    step: int
    evidence: Evidence
    advice: str = ""
    snooze: float = 0  # what the owner may still claim
    again: float | None = None  # seconds until the next mail, if nothing changes
    wait: float | None = None  # seconds from the mail to the earliest cancel, if one is threatened
    thread: str = ""
    snooze_until: float | None = None  # set where an earlier claim has fixed the snooze's end
    sooner: float | None = None  # as `wait`, for the other rule that could cancel the job first
    cancel_if: str = ""  # in words: what else must hold for the cancel
    rule_text: str = ""  # the rule as it now stands, for the log
    waiting_jobs: int = 0  # other users' jobs that wait for what this job holds
    waiting_since: float = 0  # the oldest of them
    waiting_for_gpus: bool = False
    run_wait: float | None = None  # as `wait`, for the site's command that comes first

    @property
    def earliest_cancel(self) -> float:
        """The seconds from a warning to the first moment at which any rule could cancel the job."""
        return min(each for each in (self.wait, self.sooner, math.inf) if each is not None)

    @property
    def track(self) -> str:
        """The key of the track that it belongs to."""
        return track_key(self.job.key, self.rule)


class CancelOutcome(StrEnum):
    """The values are stored."""

    PENDING = ""
    CANCELLED = "cancelled"
    FAILED = "failed"


class Cancel(Struct, frozen=True, omit_defaults=True):
    """A cancel. It is stored before the scheduler is asked, so its owner is told after a crash."""

    notice: Notice
    at: float
    to: tuple[str, ...]
    outcome: CancelOutcome = CancelOutcome.PENDING
    deadline: float | None = None  # the time that its warning announced
    for_waiting: list[Waiting] = []  # the waiting jobs that it is meant to start, until one does
    notify: tuple[str, ...] = ()  # the channels that are told of it


class MailKind(StrEnum):
    """The values are stored, and they name the templates."""

    NOTICE = "notice"
    CANCELLED = "cancelled"
    DIGEST = "digest"
    SUMMARY = "summary"
    ADMIN = "admin"


class Mail(Struct, frozen=True, omit_defaults=True, kw_only=True, tag_field="kind"):
    """What all mails share. A mail is worded when it is sent, so its deadlines move with it."""

    id: str = ""  # `outbox.identified` gives it one
    to: tuple[str, ...]  # roles or addresses
    created: float
    user: str = ""
    account: str = ""  # whose sponsor is meant
    mail_user: str = ""
    notices: list[Notice] = []
    tries: int = 0
    next_try: float = 0
    done: dict[str, bool] = {}  # by address: accepted, or refused for good
    settled: float | None = None  # when its ladders moved on; copies may still be waiting

    @property
    def kind(self) -> MailKind:
        """Which of the classes below it is."""
        return MailKind(str(self.__struct_config__.tag))


class NoticeMail(Mail, frozen=True, tag=MailKind.NOTICE.value):
    """Tells of steps that are due."""


class CancelledMail(Mail, frozen=True, tag=MailKind.CANCELLED.value):
    """Tells of jobs that we have cancelled."""


class Letters(Struct, frozen=True):
    """The letters that share one digest mail."""

    letters: list[Letter]


class DigestMail(Mail, frozen=True, tag=MailKind.DIGEST.value):
    """Tells of a user's ended jobs."""

    data: Letters


class LowJob(Struct, frozen=True):
    """One row of the admins' summary."""

    job: str
    user: str
    name: str
    cpus: int
    gpus: int
    rule: str
    reason: str


class Summary(Struct, frozen=True):
    """The counts of verdicts, and the largest jobs that are low."""

    counts: dict[str, int]
    low: list[LowJob]
    more: int


class SummaryMail(Mail, frozen=True, tag=MailKind.SUMMARY.value):
    """Tells admins, at set times, which jobs are low."""

    data: Summary


class AdminMail(Mail, frozen=True, tag=MailKind.ADMIN.value):
    """Tells admins that something needs their attention."""

    data: Alert


AnyMail = NoticeMail | CancelledMail | DigestMail | SummaryMail | AdminMail
