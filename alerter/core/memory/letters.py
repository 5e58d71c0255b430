"""What a digest tells one user, as it waits in the outbox."""

from msgspec import Struct, field

from alerter.core.ended_job import EndedJob
from alerter.core.totals import ResourceHours


class SimilarJobs(Struct):
    """Jobs of one name and size: a thousand short ones are one entry."""

    worst: EndedJob
    count: int = 0
    hours: ResourceHours = field(default_factory=ResourceHours)
    # GPUs, cores, bytes or seconds that would have done for each of them.
    enough: float | None = None


class Letter(Struct):
    """What one digest tells of one user."""

    digest: str
    user: str
    to: tuple[str, ...]
    account: str  # with the most waste: its sponsor is meant
    since: float
    until: float
    times: int  # periods in a row
    about: str
    jobs: int
    hours: ResourceHours
    worst: list[SimilarJobs]
    reason: str
    advice: str
