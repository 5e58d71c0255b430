"""What the stages of `decide` read, and the plan that they fill in."""

from dataclasses import dataclass, field
from functools import cached_property

from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.mail import Cancel, Mail
from alerter.core.memory.posts import Run
from alerter.core.memory.tables import Changes, Memory
from alerter.core.policy import Policy
from alerter.core.review.review import Case, Reviews
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Reasons
from alerter.core.view import View

HOLDS_ALL = "the breaker holds all notices"
HOLDS_AFTERWARDS = "its window still holds the outage that tripped the breaker"


@dataclass(frozen=True)
class Situation:
    """All that a decision rests on. No stage changes it."""

    policy: Policy
    view: View
    memory: Memory
    now: float
    reviews: Reviews = field(default_factory=dict)

    @cached_property
    def reasons(self) -> Reasons:
        """Puts this view's verdicts in words."""
        return Reasons(self.view, self.now)

    @cached_property
    def in_sending_hours(self) -> bool:
        """Whether owners may be mailed now."""
        return self.policy.calendar.is_open(self.now)

    def event(self, job: str, rule: str, what: EventKind, step: int = 0, detail: str = "") -> Event:
        """An event that happens now."""
        return Event(self.now, job, rule, what, step, detail)


@dataclass
class Plan:
    """What one cycle is to store, send and cancel."""

    judgements: dict[str, Judgement]
    changes: Changes = field(default_factory=Changes)  # to be stored before anything is done
    send: list[Mail] = field(default_factory=list)
    cancel: list[Cancel] = field(default_factory=list)
    run: list[Run] = field(default_factory=list)
    held: dict[str, str] = field(default_factory=dict)  # by track: why a due step has to wait
    to_review: list[Case] = field(default_factory=list)  # their steps wait for a review
    tripped: bool = False  # the breaker holds all notices
