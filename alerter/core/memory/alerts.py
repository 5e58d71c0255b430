"""What admins are told about alerter itself. The admin template chooses its words by `topic`."""

from msgspec import Struct


class _Topic(Struct, frozen=True, tag_field="topic"):
    pass


class BreakerTripped(_Topic, frozen=True, tag="breaker"):
    """Many users' jobs fell idle together."""

    at: float
    metric: str
    fallen: int
    busy: int
    users: int
    only_these: bool = False  # other jobs are not held


class SourceDown(_Topic, frozen=True, tag="down"):
    """The scheduler or a metric store has failed for a while."""

    source: str
    since: float
    why: str


class RuleBlind(_Topic, frozen=True, tag="unknown"):
    """A rule has lacked the data for many jobs for a while."""

    rule: str
    since: float
    unknown: int
    of: int
    causes: dict[str, int]


class MailRefused(_Topic, frozen=True, tag="refused"):
    """Mail did not reach some addresses, and is not tried again."""

    owner: str  # empty where it concerns several
    refused: dict[str, str]  # the cause, by address


class CancelFailed(_Topic, frozen=True, tag="cancel failed"):
    """A job that was due to be cancelled still runs."""

    job: str
    owner: str
    why: str


class CardsCrossed(_Topic, frozen=True, tag="crossed"):
    """On these nodes, a job's GPUs read idle while GPUs that no job holds are busy."""

    nodes: list[str]


class ChannelFailed(_Topic, frozen=True, tag="channel failed"):
    """A post did not reach a channel, and is not tried again."""

    channel: str
    why: str


class RunFailed(_Topic, frozen=True, tag="run failed"):
    """A site's command failed, and is not started again."""

    command: str
    owner: str
    why: str


Alert = (
    BreakerTripped
    | SourceDown
    | RuleBlind
    | MailRefused
    | CancelFailed
    | CardsCrossed
    | ChannelFailed
    | RunFailed
)
