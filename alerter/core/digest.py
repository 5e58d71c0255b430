"""A digest, as a site has set it up."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from enum import StrEnum
from typing import NamedTuple

from alerter.core.condition import Condition
from alerter.core.schedule import LONGEST_GAP, Appointment
from alerter.core.selector import Selector
from alerter.core.units import DAY, span


class By(StrEnum):
    """Whose jobs a digest adds up. Each value is the name of a field of an ended job."""

    USER = "user"
    ACCOUNT = "account"


class DigestPeriod(NamedTuple):
    """The jobs that ended after `since`, and up to `until`, belong to it."""

    since: float
    until: float


@dataclass(frozen=True)
class DigestStep:
    """What a digest does once it has found the same user or account so many periods in a row."""

    times: int
    to: tuple[str, ...]
    notify: tuple[str, ...] = ()
    run: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Digest:
    """One digest, with the site's defaults filled in."""

    name: str
    at: tuple[Appointment, ...]
    by: By
    over: float  # the longest that a period can be
    calendar_month: bool  # whether a period is the month before, and not `over` seconds
    when: Condition
    top: float
    match: tuple[Selector, ...]
    exceptions: tuple[Selector, ...]
    coverage: float
    shadow: bool
    steps: tuple[DigestStep, ...]  # by rising `times`
    advice: str

    @property
    def reach(self) -> float:
        """How far it reads back from when it is due. An account's mail shows two periods."""
        periods = 2 if self.by is By.ACCOUNT else 1
        # A calendar month can have ended up to a month before the digest is due.
        return self.over * (periods + 1 if self.calendar_month else periods)

    @property
    def text(self) -> str:
        """Its condition and the settings that decide whom it finds on one line, for the log."""
        settings = {
            "when": str(self.when),
            "by": self.by,
            "over": "month" if self.calendar_month else span(self.over),
            "top": f"{self.top:.0f}" if math.isfinite(self.top) else "",
            "match": "; ".join(map(str, self.match)),
            "except": "; ".join(map(str, self.exceptions)),
            "coverage": f"{self.coverage:.0%}",
        }
        return " | ".join(f"{key}: {value}" for key, value in settings.items() if value)

    def latest(self, now: float, zone: tzinfo) -> float:
        """The last time, up to `now`, at which it fell due."""
        return max(each.latest(now, zone) for each in self.at)

    def following(self, now: float, zone: tzinfo) -> float:
        """The next time at which it falls due."""
        found = self.latest(now + LONGEST_GAP * DAY, zone)
        while (earlier := self.latest(found - 1, zone)) > now:
            found = earlier
        return found

    def period(self, due: float, zone: tzinfo) -> DigestPeriod:
        """The period that it covers when it is due at that time.

        It is counted on the wall clock, so that periods meet exactly when the clocks change.
        """
        moment = datetime.fromtimestamp(due, zone)
        if not self.calendar_month:
            return DigestPeriod((moment - timedelta(seconds=self.over)).timestamp(), due)
        until = datetime(moment.year, moment.month, 1, tzinfo=zone)
        since = (until - timedelta(days=1)).replace(day=1)
        return DigestPeriod(since.timestamp(), until.timestamp())

    def step(self, times: int) -> DigestStep:
        """The step for a user or account that has been found so many periods in a row."""
        return next(step for step in reversed(self.steps) if step.times <= times)
