"""What one check found."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from alerter.core.text import plain

Level = Literal["ok", "warn", "FAIL"]


@dataclass(frozen=True)
class CheckResult:
    """One line of doctor's output, with the fix if it is a fault."""

    level: Level
    topic: str
    text: str
    fix: str = ""


def ok(topic: str, text: str) -> CheckResult:
    """Returns the result of a check that passed."""
    return CheckResult("ok", topic, text)


def fault(topic: str, text: str, fix: str, *, grave: bool = True) -> CheckResult:
    """Returns a fault. A grave one stops alerter from working, or could accuse a busy job."""
    return CheckResult("FAIL" if grave else "warn", topic, text, fix)


def some(names: Iterable[str], most: int = 4) -> str:
    """Lists the first few names, and says how many more there are."""
    ordered = sorted(set(names))
    rest = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(plain(name, 80) for name in ordered[:most]) + rest
