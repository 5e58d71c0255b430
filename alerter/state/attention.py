"""What needs an admin's attention, and the fix. `alerter status` and the Health page show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from alerter.config.site import Config
from alerter.core.memory.events import EventKind
from alerter.core.memory.tables import Memory
from alerter.core.memory.tracks import HOLDING, held_groups
from alerter.core.text import counted, listed
from alerter.core.units import DAY, MINUTE
from alerter.state import notes, told
from alerter.state.state import State

_DAYS_OF_REFUSALS = 3  # so that one from a Friday is still there on Monday
_MOST_ADDRESSES = 5
_SEE_THE_LOG = "See the daemon's log."
_FIND_THE_DATA = (
    '"alerter dry-run" says which data is missing, and "alerter doctor" checks the collectors.'
)
# By the first word of a failure's name.
_FIXES = {
    "jobs": 'Run "alerter doctor" to test the scheduler. Until it answers, no job is judged.',
    "queue": "Check that the scheduler lists waiting jobs. Rules that read the queue cannot tell.",
    "mail": 'Run "alerter doctor" to test the relay. Waiting mail is tried again.',
    "cancel": 'Check that alerter\'s user may cancel jobs: "alerter doctor" tests that.',
    "channel": 'Check that entry of "channels" in rules.yaml, and the service behind it.',
    "run": "Run the step's command by hand as alerter's user, and see the daemon's log.",
}
_STORE_FIX = 'Run "alerter doctor" to test the store. Until it answers, its jobs are unknown.'


class Topic(StrEnum):
    """The kinds of trouble. The values are public."""

    FAILURE = "failure"
    BREAKER = "breaker"
    UNKNOWN = "unknown"
    NO_RULE = "no-rule"
    REFUSED = "refused"


@dataclass(frozen=True)
class Trouble:
    """One thing that needs attention. The fields are public."""

    topic: Topic
    cause: str
    fix: str


def overdue(age: float, every: float) -> bool:
    """Whether the last cycle, `age` seconds ago, is so old that the daemon seems stopped."""
    return age > 3 * every + MINUTE


def troubles(state: State, memory: Memory, config: Config, now: float) -> list[Trouble]:
    """All that needs attention now. It is empty if the service works."""
    last = state.note(notes.LAST_CYCLE)
    found = [*_failures(state, last, config, now), *_breaker(memory)]
    # A source that fails already says why jobs are unknown.
    if last and not last.failures.keys() & (set(last.sources) - {"queue"}):
        found += _not_judged(last, memory, config)
    return [*found, *_refusals(state, config, now)]


def _failures(
    state: State, last: notes.FinishedCycle | None, config: Config, now: float
) -> Iterator[Trouble]:
    halted = state.note(notes.LAST_HALT)
    if halted and halted.at > (last.at if last else 0):
        yield Trouble(Topic.FAILURE, f"cycles do not finish: {halted.why}", _SEE_THE_LOG)
    if last:
        for name, why in last.failures.items():
            otherwise = _STORE_FIX if name in last.sources else _SEE_THE_LOG
            yield Trouble(Topic.FAILURE, why, _FIXES.get(name.partition(" ")[0], otherwise))
    if rejected := state.note(notes.RULES_REJECTED):
        fix = 'Correct rules.yaml until "alerter check" passes.'
        yield Trouble(Topic.FAILURE, f"the old rules are in force: {rejected}", fix)
    # A simulated cluster has no daemon.
    has_daemon = config.jobs.source != "demo"
    if last and has_daemon and overdue(now - last.at, max(config.every, last.seconds)):
        cause = "the next cycle is overdue: is the daemon running? See its log"
        yield Trouble(Topic.FAILURE, cause, 'Start "alerter run" again, if it has stopped.')


def _breaker(memory: Memory) -> Iterator[Trouble]:
    fix = 'Look for an outage. If the jobs are really idle, run "alerter release".'
    if HOLDING in memory.trips:
        cause = "many jobs fell idle at once, so the breaker holds all notices"
        yield Trouble(Topic.BREAKER, cause, fix)
    elif held := {job for trip in held_groups(memory.trips).values() for job in trip.jobs}:
        cause = f"{counted(len(held), 'job')} fell idle at once, so the breaker holds their notices"
        yield Trouble(Topic.BREAKER, cause, fix)


def _not_judged(last: notes.FinishedCycle, memory: Memory, config: Config) -> Iterator[Trouble]:
    """Too many jobs are unknown, by the watchdog's limit, or no rule looks at any job."""
    jobs, policy = last.jobs, config.policy
    unknown, due = jobs["unknown"], jobs["low"] + jobs["ok"] + jobs["unknown"]
    if unknown > policy.watchdog.unknown * due:
        cause = f"{unknown:,} of {counted(due, 'job')} cannot be judged, for lack of data"
        yield Trouble(Topic.UNKNOWN, cause, _FIND_THE_DATA)
    else:
        for name in policy.rules:
            if f"unknown {name}" in memory.trouble_began:
                cause = f"rule {name} lacks the data for over {policy.watchdog.unknown:.0%}"
                yield Trouble(Topic.UNKNOWN, f"{cause} of its jobs", _FIND_THE_DATA)
    # A site may have digests alone.
    if 0 < jobs["running"] == jobs["unmatched"] and (policy.rules or not policy.digests):
        fix = 'Add a rule, or check what "only" selects in rules.yaml.'
        yield Trouble(Topic.NO_RULE, "no rule applies to any running job", fix)


def _refusals(state: State, config: Config, now: float) -> Iterator[Trouble]:
    """Notices that reached nobody, unless a later one has reached the same people."""
    rules, latest = config.policy.rules, {}
    for outcome in told.where_refused(state, now - _DAYS_OF_REFUSALS * DAY):
        steps = rules[outcome.rule].steps if outcome.rule in rules else ()
        to = frozenset(steps[outcome.step].to) if outcome.step < len(steps) else None
        latest[outcome.user, to] = outcome
    if refused := sorted({it.addresses for it in latest.values() if it.what is EventKind.REFUSED}):
        named, rest = refused[:_MOST_ADDRESSES], refused[_MOST_ADDRESSES:]
        who = listed([*named, f"{len(rest):,} more"] if rest else named)
        yield Trouble(
            Topic.REFUSED,
            f"in the last {_DAYS_OF_REFUSALS} days, mail was refused for {who}",
            'Give the right address in "mail.map". The daemon\'s log has the reason.',
        )
