"""What a digest reads of the past."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from alerter.core.ended_job import EndedJob
from alerter.core.memory.diagnosis import Cause
from alerter.core.selector import Selector


class SnoozedTime(NamedTuple):
    """An admin's snooze, from when it was made to its selector's `until`."""

    since: float
    selector: Selector


class NamedCause(NamedTuple):
    """The cause that a mailed notice gave for a job."""

    at: float
    job: str  # its key
    cause: Cause


@dataclass(frozen=True)
class History:
    """Ended jobs, snoozes and notices. A period can hold a million jobs, so they are streamed."""

    ended: Callable[[float, float], Iterable[EndedJob]]  # the jobs that ended in a period
    # The admins' snoozes that can cover a job which ended after some time, lapsed ones too.
    snoozes: Callable[[float], Sequence[SnoozedTime]] = lambda since: ()
    # The causes that notices named in a period, in any order.
    causes: Callable[[float, float], Iterable[NamedCause]] = lambda since, until: ()
