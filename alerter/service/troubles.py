"""What fails, as a few lines of log rather than some each cycle."""

import logging
import re
from dataclasses import dataclass, field

from alerter.core.units import HOUR

log = logging.getLogger(__name__)
_CAUSES_AN_HOUR = 3
_PARTICULARS = re.compile(r"\S+@\S+|[0-9][0-9a-z ]*")  # addresses, counts and times


@dataclass
class _Trouble:
    since: float
    causes: set[str] = field(default_factory=set)  # those logged since then
    failing: bool = True  # as far as the log says
    good: int = 0  # cycles in a row
    proof: int = 1  # good cycles that it takes to be called working


class Troubles:
    """A line when something fails, one an hour while it does, and one when it is over."""

    def __init__(self) -> None:
        self._known: dict[str, _Trouble] = {}

    def report(self, failures: dict[str, str], now: float) -> None:
        """Logs those of these failures that the log does not show yet."""
        for name, why in failures.items():
            trouble = self._known.setdefault(name, _Trouble(now))
            if now - trouble.since >= HOUR:
                trouble.since, trouble.causes = now, set()
            cause = _PARTICULARS.sub("", why)
            fresh = cause not in trouble.causes and len(trouble.causes) < _CAUSES_AN_HOUR
            if fresh or not trouble.failing:
                log.error("%s", why)
                trouble.causes.add(cause)
            if not trouble.failing:
                trouble.proof = min(4 * trouble.proof, 64)  # or one that flaps would flood
            trouble.failing, trouble.good = True, 0

    def clear_all_but(self, failures: dict[str, str], now: float) -> None:
        """Counts a good cycle for every other part, and logs those that work again."""
        for name in self._known.keys() - failures.keys():
            trouble = self._known[name]
            trouble.good += 1
            if trouble.failing and trouble.good >= trouble.proof:
                log.info("%s: working again", name)
                trouble.failing, trouble.since = False, now
            elif not trouble.failing and now - trouble.since >= HOUR:
                del self._known[name]
