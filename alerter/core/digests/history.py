"""What a digest reads of the past."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from alerter.core.ended_job import EndedJob
from alerter.core.selector import Selector


class SnoozedTime(NamedTuple):
    """An admin's snooze, from when it was made to its selector's `until`."""

    since: float
    selector: Selector


@dataclass(frozen=True)
class History:
    """Ended jobs and snoozes. A period can hold a million jobs, so they are read as a stream."""

    ended: Callable[[float, float], Iterable[EndedJob]]  # the jobs that ended in a period
    # The admins' snoozes that can cover a job which ended after some time, lapsed ones too.
    snoozes: Callable[[float], Sequence[SnoozedTime]] = lambda since: ()
