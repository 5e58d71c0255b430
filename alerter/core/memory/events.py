"""What has happened to a job. `explain`, the page and the reports read it."""

from enum import StrEnum

from msgspec import Struct


class EventKind(StrEnum):
    """The values are stored, and public."""

    MAILED = "mailed"
    REFUSED = "refused"  # the mail reached nobody
    SHADOW = "shadow"  # a shadow rule would have mailed
    RECOVERED = "recovered"
    SNOOZED = "snoozed"
    CANCELLED = "cancelled"
    WOULD_CANCEL = "would cancel"
    CANCEL_FAILED = "cancel failed"
    DIGEST = "digest"  # a digest's mail named the job. The event's `rule` is the digest's name
    NOTIFIED = "notified"  # a channel took it
    NOTIFY_FAILED = "notify failed"
    RAN = "ran"  # a site's command
    WOULD_RUN = "would run"
    RUN_FAILED = "run failed"


class Event(Struct, frozen=True, omit_defaults=True):
    """One thing that happened to one job."""

    at: float
    job: str  # its key
    rule: str
    what: EventKind
    step: int = 0
    detail: str = ""
    reason: str = ""
