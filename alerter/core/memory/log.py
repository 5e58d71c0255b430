"""The full record of what was done about a job, for `alerter log`."""

from enum import StrEnum

from msgspec import Struct

from alerter.core.memory.evidence import Evidence


class LogKind(StrEnum):
    """What the log has besides the events of jobs. The values are stored, and public."""

    LIFTED = "snooze lifted"
    RELEASED = "breaker released"
    SHADOW_DIGEST = "shadow digest"


class LogEntry(Struct, frozen=True, omit_defaults=True):
    """One notice, snooze or action, with all that is needed to answer for it a year later."""

    at: float
    what: str  # an `EventKind`, or a `LogKind`
    job: str = ""  # its key; empty where it is about no single job
    label: str = ""
    user: str = ""
    rule: str = ""
    step: int = 0
    detail: str = ""
    rule_text: str = ""  # the rule as it then stood
    evidence: Evidence | None = None
    idle_gpus: int = 0
    idle_cores: float = 0
    deadline: float | None = None  # the time of the cancel that was announced
    action_at: float | None = None  # the same, for a site's command
    recipients: tuple[str, ...] = ()
    mail: str = ""  # the id of the mail that told of it
    waiting_jobs: int = 0  # other users' jobs that waited for what the job held
    by: str = ""  # the admin who gave the command
    whom: tuple[str, str] | None = None  # of an admin's snooze: its key and its value
    until: float | None = None  # the end of an admin's snooze


class SentMail(Struct, frozen=True):
    """The words of a mail that went out."""

    id: str
    at: float
    message_id: str
    subject: str
    text: str
    recipients: str = ""  # the addresses that had accepted it by then, with ", " between them
