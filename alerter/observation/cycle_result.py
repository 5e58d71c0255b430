"""What one cycle saw and decided, for those that report on it."""

from dataclasses import dataclass

from alerter.config.site import Config
from alerter.core.job import Job
from alerter.core.memory.tables import Memory
from alerter.core.notices.plan import Plan
from alerter.core.view import View


@dataclass(frozen=True)
class CycleResult:
    """The next cycle changes the view and the memory in place, so read them before it starts."""

    config: Config
    at: float
    view: View
    plan: Plan
    memory: Memory
    ended: list[Job]  # those that the scheduler still lists, whether or not we saw them run
