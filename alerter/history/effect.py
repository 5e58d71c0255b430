"""What became of the jobs that each rule wrote about. A shadow rule is the control group."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from alerter.core.ended_job import EndedJob
from alerter.core.memory.events import Event, EventKind
from alerter.core.units import HOUR, MINUTE, span
from alerter.state import history, notes
from alerter.state.effects import UNWATCHED, Recovery, recoveries
from alerter.state.state import State

SOON = HOUR  # after a mail
LASTING = 30 * MINUTE  # beyond the rule's window
# What each outcome says of a job, in the order in which tables show them.
OUTCOMES = {
    "recovered": f"It worked again, and the rule found no fault for its whole window and "
    f"{span(LASTING)} more.",
    "ended_soon": f"It ended within {span(SOON)} of its last mail, and not at its time limit.",
    "snoozed": "Its owner snoozed it.",
    "cancelled": "This rule cancelled it.",
    "stayed_idle": "It ended later, or at its time limit, without lasting work.",
    "running": "It still runs, and none of the others fits so far.",
    "other_rule": "Another rule cancelled it, or sent the last mail before it ended soon.",
    "unclear": "It ended before its work could be told from noise, or data is missing.",
}
_RARE = ("other_rule", "unclear")
_FREEING = ("cancelled", "ended_soon")


@dataclass
class Effect:
    """How many of the jobs that one rule wrote about had each outcome. A job has only one."""

    rule: str
    shadow: bool
    jobs: int = 0
    recovered: int = 0
    ended_soon: int = 0
    snoozed: int = 0
    cancelled: int = 0
    stayed_idle: int = 0
    running: int = 0
    # What was left of the time limits of the jobs that were ended soon or cancelled. Most jobs
    # end before their limit anyway, so these are upper bounds. A shadow rule frees nothing.
    freed_cpu_hours_at_most: float = 0
    freed_gpu_hours_at_most: float = 0
    freed_without_limit: int = 0  # such jobs that had no limit, and so are not in those hours
    other_rule: int = 0
    unclear: int = 0


@dataclass(frozen=True)
class Freed:
    """What all rules together freed. The field names are public."""

    jobs: int
    cpu_hours_at_most: float
    gpu_hours_at_most: float
    without_limit: int

    @classmethod
    def by(cls, effects: Iterable[Effect]) -> "Freed":
        """Adds up the live rules. No job is cancelled, or ends soon, under two of them."""
        live = [effect for effect in effects if not effect.shadow]
        return cls(
            sum(it.cancelled + it.ended_soon for it in live),
            sum(it.freed_cpu_hours_at_most for it in live),
            sum(it.freed_gpu_hours_at_most for it in live),
            sum(it.freed_without_limit for it in live),
        )


def shown_outcomes(effects: list[Effect]) -> dict[str, str]:
    """Returns the outcomes for a table, with their meanings. A rare one needs a job."""
    absent = [name for name in _RARE if not any(getattr(it, name) for it in effects)]
    return {name: meaning for name, meaning in OUTCOMES.items() if name not in absent}


def add_effects(
    effects: dict[tuple[str, bool], Effect],
    state: State,
    since: float,
    until: float,
    wanted: Callable[[str], bool],
) -> None:
    """Adds the jobs whose first notice under a rule fell in that period, if their key is wanted."""
    told: dict[str, list[tuple[str, EventKind]]] = defaultdict(list)
    for key, rule, what in state.first_notices(since, until):
        told[key].append((rule, what))
    now, unwatched = state.note(notes.LISTED_AT) or 0, state.note(UNWATCHED)
    for key in filter(wanted, told):
        events = state.events(key)
        job = history.run_of(state, key) or _without_row(state, key, events)
        run = _Run(events, job, recoveries(state, key), now, unwatched)
        for rule, what in told[key]:
            shadow = what is EventKind.SHADOW
            effect = effects.setdefault((rule, shadow), Effect(rule, shadow))
            outcome = run.outcome(rule, what)
            effect.jobs += 1
            setattr(effect, outcome, getattr(effect, outcome) + 1)
            if run.job and outcome in _FREEING and not shadow:
                effect.freed_cpu_hours_at_most += run.job.cpus * run.hours_left()
                effect.freed_gpu_hours_at_most += run.job.gpus * run.hours_left()
                effect.freed_without_limit += not run.job.time_limit


def _without_row(state: State, key: str, events: Sequence[Event]) -> EndedJob | None:
    """A job that has ended or was cancelled, but gets its row only when its last samples are in."""
    if not (versions := state.runs_named(key.rpartition("@")[0]).get(key)):
        return None
    _, job = versions[-1]
    cancels = (event.at for event in events if event.what is EventKind.CANCELLED)
    end = job.end or next(cancels, None)
    return EndedJob.unmeasured(replace(job, end=end)) if end else None


@dataclass(frozen=True)
class _Run:
    """All that is known of one job that a rule wrote about."""

    events: list[Event]
    job: EndedJob | None  # None while it runs
    recoveries: Mapping[tuple[str, float], Recovery]
    now: float
    unwatched: Sequence[tuple[float, float]]

    def outcome(self, rule: str, notice: EventKind) -> str:
        """The outcome under one rule, whose notices were mails or shadow notices."""
        if cancels := self._of_kind(EventKind.CANCELLED):
            acted = notice is EventKind.MAILED and cancels[0].rule == rule
            return "cancelled" if acted else "other_rule"
        outcome = self._under_one_rule(rule, notice)
        if outcome == "ended_soon":
            for mail in reversed(self._of_kind(EventKind.MAILED)):
                if self._under_one_rule(mail.rule, mail.what) == outcome:
                    return outcome if (mail.rule, mail.what) == (rule, notice) else "other_rule"
        return outcome

    def hours_left(self) -> float:
        """What was left of its time limit when it ended or was cancelled."""
        job = self.job
        if not job or not job.time_limit:
            return 0
        # We may have seen its end only a cycle after the cancel.
        end = min([job.end, *(it.at for it in self._of_kind(EventKind.CANCELLED))])
        return max(job.time_limit - job.seconds + job.end - end, 0) / HOUR

    def _of_kind(self, what: EventKind) -> list[Event]:
        return [event for event in self.events if event.what is what]

    def _under_one_rule(self, rule: str, notice: EventKind) -> str:
        """The outcome as if no other rule had acted."""
        notices = [event.at for event in self._of_kind(notice) if event.rule == rule]
        job, unclear = self.job, False
        for event in (event for event in self.events if event.at >= notices[0]):
            if event.what is EventKind.SNOOZED:
                return "snoozed"
            if (event.rule, event.what) == (rule, EventKind.RECOVERED):
                recovery = self.recoveries.get((rule, event.at))
                recovery = self._unrecorded(event) if recovery is None else recovery
                if recovery is Recovery.LASTED:
                    return "recovered"
                unclear = recovery is not Recovery.RELAPSED and event.at > notices[-1]
        if job is None:
            return "running"
        # Without accounting, a job that ends while nobody watches seems to have ended at once.
        if unclear or any(since < job.end <= until for since, until in self.unwatched):
            return "unclear"
        timed_out = 0 < job.time_limit <= job.seconds + MINUTE
        if job.end - notices[-1] <= SOON and not timed_out:
            return "ended_soon"
        # The history does not say when data was missing, so it may all have been after the notice.
        missing = job.seconds - (job.gpu_measured or job.cpu_measured or job.mem_measured)
        return "unclear" if missing > max(LASTING, (job.end - notices[0]) / 2) else "stayed_idle"

    def _unrecorded(self, recovered: Event) -> Recovery:
        """The first release did not follow a recovery up, so only later events tell of it."""
        if any(it.rule == recovered.rule and it.at > recovered.at for it in self.events):
            return Recovery.RELAPSED
        end = self.job.end if self.job else self.now
        return Recovery.LASTED if end - recovered.at >= SOON else Recovery.UNCLEAR
