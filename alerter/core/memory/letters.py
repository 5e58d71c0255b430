"""What a digest tells of one user or account, as it waits in the outbox."""

from msgspec import Struct, field

from alerter.core.ended_job import EndedJob
from alerter.core.memory.diagnosis import Cause
from alerter.core.totals import ResourceHours


class SimilarJobs(Struct):
    """Jobs of one name and size: a thousand short ones are one entry."""

    worst: EndedJob
    count: int = 0
    hours: ResourceHours = field(default_factory=ResourceHours)
    # GPUs, cores, bytes or seconds that would have done for each of them.
    enough: float | None = None
    cause: Cause | None = None  # that a notice about the worst of them named


class Member(Struct):
    """One user's jobs within an account."""

    user: str
    jobs: int = 0
    hours: ResourceHours = field(default_factory=ResourceHours)  # of the letter's topic
    cpu: ResourceHours = field(default_factory=ResourceHours)


class PricedHours(Struct, frozen=True):
    """Those idle hours of one resource that have a price."""

    hours: float
    cost: float


class Costs(Struct, frozen=True):
    """What some jobs' idle hours cost, and the energy that their GPUs drew."""

    currency: str = ""
    idle: dict[str, PricedHours] = {}  # by resource
    gpu_kwh: float | None = None
    power_measured: float = 0  # the GPU-hours that this energy is of
    power_unmeasured: float = 0


class AccountPeriod(Struct):
    """An account's totals in one period."""

    since: float
    jobs: int
    hours: dict[str, ResourceHours]  # by resource
    costs: Costs


class Overview(Struct):
    """What a letter about an account has besides its worst jobs."""

    now: AccountPeriod
    before: AccountPeriod | None  # None if the history has no job of that time, of any account
    members: list[Member]  # the most waste first
    # Set if the history seems to begin within the period before, or without one, within this one.
    known_from: float | None = None


class Letter(Struct):
    """What one digest tells of one user or account."""

    digest: str
    user: str  # empty in a letter about an account
    to: tuple[str, ...]
    account: str  # whose sponsor is meant
    since: float
    until: float
    times: int  # periods in a row
    about: str
    jobs: int
    hours: ResourceHours
    worst: list[SimilarJobs]
    reason: str
    advice: str
    # The first release stored none of the following.
    calendar_month: bool = False
    costs: Costs = field(default_factory=Costs)
    overview: Overview | None = None  # only in a letter about an account
    partial: bool = False  # it is for a sponsor, and leaves out the user's other accounts
    copy: bool = False  # it is for a sponsor, and the step's other recipients get the whole

    @property
    def subject(self) -> str:
        """The name of the user or the account that it is about."""
        return self.account if self.overview else self.user
