"""The full record of what was done about a job, for `alerter log`."""

from msgspec import Struct

from alerter.core.memory.evidence import Evidence


class LogEntry(Struct, frozen=True, omit_defaults=True):
    """One notice, snooze or action, with all that is needed to answer for it a year later."""

    at: float
    what: str  # an `EventKind`, or something that an admin did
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
    recipients: tuple[str, ...] = ()
    mail: str = ""  # the id of the mail that told of it


class SentMail(Struct, frozen=True):
    """The words of a mail that went out."""

    id: str
    at: float
    message_id: str
    subject: str
    text: str
