"""Whether each running job's owner has been told, and the cause that a notice named."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from alerter.core.memory.diagnosis import Cause
from alerter.core.memory.events import EventKind
from alerter.core.memory.tracks import Track, track_key
from alerter.core.policy import OWNER
from alerter.core.verdict import LOW
from alerter.state import told
from alerter.state.state import State
from alerter.state.told import Outcome
from alerter.web.published import PublishedCycle


class Told(StrEnum):
    """What became of the mail about a job. The values are those of the query's `told`."""

    MAILED = "mailed"
    REFUSED = "refused"
    STUCK = "stuck"  # it waits in the outbox after a try that failed
    HELD = "held"  # it is due, but may not go yet
    OTHERS = "others"  # a step has mailed somebody else, and none the owner
    POSTED = "posted"  # a channel has taken a notice, and nobody was mailed
    SHADOW = "shadow"  # a shadow rule would have mailed


@dataclass(frozen=True)
class Telling:
    """Where the mail about one job stands."""

    told: Told
    at: float | None = None
    why: str = ""  # it is held
    with_array: bool = False  # the mail was about other tasks of the job's array
    mailed_before: float | None = None  # where the latest mail has not reached the owner


class Notices:
    """The notices about the jobs of one cycle."""

    def __init__(self, cycle: PublishedCycle) -> None:
        self._cycle = cycle
        self._tracks: dict[str, list[Track]] = defaultdict(list)
        for track in cycle.memory.tracks.values():
            if track.job in cycle.positions_by_key:
                self._tracks[track.job].append(track)
        with State(cycle.config.state, cycle.config.cluster) as state:
            self._outcomes = told.outcomes(state, cycle.positions_by_key)
        found = ((job, self._telling(job)) for job in self._tracks.keys() | self._outcomes.keys())
        self.by_position = {cycle.positions_by_key[job]: it for job, it in found if it}

    def causes(self, state: State, low: dict[int, list[str]]) -> dict[int, list[Cause]]:
        """By position: the causes in the latest notices of the rules that find the job low."""
        found: dict[int, list[Cause]] = defaultdict(list)
        latest: dict[Outcome, int] = {}
        for position, rules in low.items():
            job = self._cycle.jobs[position].key
            by_rule = {it.rule: it for it in self._outcomes.get(job, ())}
            for rule in rules:
                if cause := self._waiting_cause(track_key(job, rule)):
                    found[position].append(cause)
                elif rule in by_rule:
                    latest[by_rule[rule]] = position
        for outcome, cause in told.causes(state, latest).items():
            found[latest[outcome]].append(cause)
        return {position: list(dict.fromkeys(causes)) for position, causes in found.items()}

    def _waiting_cause(self, key: str) -> Cause | None:
        memory = self._cycle.memory
        mail = memory.outbox.get(memory.tracks[key].waiting) if key in memory.tracks else None
        notices = mail.notices if mail else []
        return next((it.evidence.cause for it in notices if it.track == key), None)

    def _telling(self, job: str) -> Telling | None:
        tracks, outcomes = self._tracks.get(job, []), self._outcomes.get(job, [])
        live = [track for track in tracks if not track.shadow]
        sent = [it for it in outcomes if it.what in (EventKind.MAILED, EventKind.REFUSED)]
        to_owner = [it for it in sent if self._mails_owner(it.rule, it.step)]
        mailed = max((it.at for it in to_owner if it.what is EventKind.MAILED), default=None)
        waiting = filter(None, (self._cycle.memory.outbox.get(track.waiting) for track in live))
        owed = [mail for mail in waiting if OWNER in mail.to]
        if tried := [mail.created for mail in owed if mail.tries]:
            return Telling(Told.STUCK, min(tried), mailed_before=mailed)
        if to_owner and to_owner[-1].what is EventKind.REFUSED:
            return Telling(Told.REFUSED, to_owner[-1].at, mailed_before=mailed)
        if mailed:
            return Telling(Told.MAILED, mailed)
        if at := self._told_with_array(job, live):
            return Telling(Told.MAILED, at, with_array=True)
        if owed:
            return Telling(Told.HELD, why="the mail is in the outbox")
        if why := self._held(job, live):
            return Telling(Told.HELD, why=why)
        if others := [it.at for it in sent if it.what is EventKind.MAILED]:
            return Telling(Told.OTHERS, others[-1])
        if posted := [it.at for it in outcomes if it.what is EventKind.NOTIFIED]:
            return Telling(Told.POSTED, posted[-1])
        recorded = [it.at for it in outcomes if it.what is EventKind.SHADOW]
        at = max(recorded, default=0) or self._told_with_array(
            job, [it for it in tracks if it.shadow]
        )
        return Telling(Told.SHADOW, at) if at else None

    def _mails_owner(self, name: str, step: int) -> bool:
        """A step that is no longer in the rules is taken for the usual kind, to the owner."""
        rule = self._cycle.config.policy.rules.get(name)
        return not rule or step >= len(rule.steps) or OWNER in rule.steps[step].to

    def _told_with_array(self, job: str, tracks: list[Track]) -> float:
        """When a step to the owner was last taken. Only a task takes one without an outcome."""
        if not self._cycle.jobs[self._cycle.positions_by_key[job]].array:
            return 0
        steps = ((it.rule, step, at) for it in tracks for step, (at, _) in it.told.items())
        return max((at for rule, step, at in steps if self._mails_owner(rule, step)), default=0)

    def _held(self, job: str, tracks: list[Track]) -> str:
        plan, slot = self._cycle.plan, self._cycle.slots[self._cycle.positions_by_key[job]]
        for track in tracks:
            judgement = plan.judgements.get(track.rule)
            if judgement and judgement.verdict(slot) is LOW and track.key in plan.held:
                return plan.held[track.key]
        return ""


@lru_cache(maxsize=1)
def notices_of(cycle: PublishedCycle) -> Notices:
    """Read from the state once for each cycle, when a page first asks."""
    return Notices(cycle)
