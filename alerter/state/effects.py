"""What the rules' effect is judged by: going live, recoveries, and times that nobody watched."""

from collections.abc import Iterable
from enum import StrEnum

from alerter.core.memory.events import Event, EventKind
from alerter.state import notes
from alerter.state.state import State

_LIVE = notes.Note[list[str] | None]("live rules", list[str], None)
_WENT_LIVE = notes.Note[list[tuple[float, str]]]("went live", list[tuple[float, str]], [])
UNWATCHED = notes.Note[list[tuple[float, float]]]("unwatched", list[tuple[float, float]], [])
_MOST_UNWATCHED = 1000


class Recovery(StrEnum):
    """What followed when a rule found a job at work again. The values are stored."""

    PENDING = ""
    LASTED = "lasted"
    RELAPSED = "relapsed"
    UNCLEAR = "unclear"  # the job ended, or the rule was removed, before that could be told


def note_live_rules(state: State, names: list[str], now: float) -> None:
    """Queues a note of those among these live rules that were not live in the last cycle."""
    if (before := state.note(_LIVE)) == names:
        return
    if before is None and state.note(notes.LAST_CYCLE):
        times = went_live(state)  # the first release ran here, and noted no times
    else:
        times = went_live(state) + [(now, name) for name in names if name not in (before or ())]
    state.set_note(_LIVE, names)
    state.set_note(_WENT_LIVE, times)


def went_live(state: State) -> list[tuple[float, str]]:
    """Returns each time at which a rule went live. Where none is noted, its first mail counts."""
    noted = state.note(_WENT_LIVE)
    names = {name for _, name in noted}
    sql = "SELECT min(at), rule FROM events WHERE cluster=? AND what=? GROUP BY rule"
    return sorted(noted + [it for it in state.select(sql, EventKind.MAILED) if it[1] not in names])


def note_unwatched(state: State, since: float, until: float) -> None:
    """Queues a note of a long time without a listing. What its jobs did last is not known."""
    state.set_note(UNWATCHED, [*state.note(UNWATCHED), (since, until)][-_MOST_UNWATCHED:])


def add_recoveries(state: State, recoveries: Iterable[tuple[Event, float]]) -> None:
    """Queues `recovered` events as pending, each with the time at which it can be judged."""
    rows = ((event.job, event.rule, event.at, due) for event, due in recoveries)
    state.queue("INSERT OR IGNORE INTO recoveries VALUES (?, ?, ?, ?, ?, '')", rows)


def due_recoveries(state: State, now: float) -> list[tuple[str, str, float]]:
    """Returns the job, rule and time of each pending recovery that can be judged by now."""
    sql = "SELECT job, rule, at FROM recoveries WHERE cluster=? AND outcome = '' AND due <= ?"
    return state.select(sql, now)


def settle_recovery(state: State, job: str, rule: str, at: float, outcome: Recovery) -> None:
    """Queues what became of one recovery."""
    sql = "UPDATE recoveries SET outcome=?5 WHERE cluster=?1 AND job=?2 AND rule=?3 AND at=?4"
    state.queue(sql, [(job, rule, at, outcome)])


def recoveries(state: State, job: str) -> dict[tuple[str, float], Recovery]:
    """Returns what became of a job's recoveries, by rule and time."""
    rows = state.select("SELECT rule, at, outcome FROM recoveries WHERE cluster=? AND job=?", job)
    return {(rule, at): Recovery(outcome) for rule, at, outcome in rows}
