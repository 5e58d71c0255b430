"""A digest, as a site has set it up."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from alerter.core.condition import Condition
from alerter.core.schedule import Appointment
from alerter.core.selector import Selector
from alerter.core.units import DAY


@dataclass(frozen=True)
class DigestStep:
    """What a digest does once it has found the same user or account so many periods in a row."""

    times: int
    to: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Digest:
    """One digest, with the site's defaults filled in."""

    name: str
    at: tuple[Appointment, ...]
    over: float
    when: Condition
    top: float
    match: tuple[Selector, ...]
    exceptions: tuple[Selector, ...]
    coverage: float
    shadow: bool
    steps: tuple[DigestStep, ...]  # by rising `times`
    advice: str

    def latest(self, now: float, zone: tzinfo) -> float:
        """The last time, up to `now`, at which it fell due."""
        return max(each.latest(now, zone) for each in self.at)

    def following(self, now: float, zone: tzinfo) -> float:
        """The next time at which it falls due."""
        found = self.latest(now + 8 * DAY, zone)
        while (earlier := self.latest(found - 1, zone)) > now:
            found = earlier
        return found

    def since(self, until: float, zone: tzinfo) -> float:
        """When the period that ends at `until` begins.

        It is counted on the wall clock, so that weeks meet exactly when the clocks change.
        """
        return (datetime.fromtimestamp(until, zone) - timedelta(seconds=self.over)).timestamp()

    def step(self, times: int) -> DigestStep:
        """The step for a user or account that has been found so many periods in a row."""
        return next(step for step in reversed(self.steps) if step.times <= times)
