"""The posts that wait for a channel, and the site's commands that steps have started."""

from enum import StrEnum

from msgspec import Struct

from alerter.core.memory.mail import AnyMail


class Post(Struct, frozen=True, omit_defaults=True):
    """One message for one channel. It is stored before the first try, and keeps its id."""

    id: str
    channel: str
    about: AnyMail  # what it tells of, in the form that a mail would have
    tries: int = 0
    next_try: float = 0
    holds_channel: bool = False  # the server has asked that nothing comes before `next_try`
    problem: str = ""  # why the last try failed


class RunOutcome(StrEnum):
    """The values are stored."""

    WAITING = "waiting"
    STARTED = "started"
    DONE = "done"
    FAILED = "failed"


class Run(Struct, frozen=True):
    """One start of a site's command. It is stored first, so that it never starts twice."""

    id: str
    command: tuple[str, ...]
    about: AnyMail  # one notice, or one letter of a digest
    at: float
    outcome: RunOutcome = RunOutcome.WAITING
    # Where it is for the sake of waiting jobs: the seconds for which its job counts as going.
    makes_room_for: float = 0
