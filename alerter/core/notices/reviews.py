"""What `decide` asks the review, and what it keeps of the answers."""

from collections.abc import Iterable, Iterator

import numpy as np

from alerter.core.job import Job
from alerter.core.memory.alerts import CardsCrossed
from alerter.core.memory.objections import Objection
from alerter.core.memory.tables import Changes, Memory
from alerter.core.memory.tracks import Track, track_key
from alerter.core.notices.outbox import tell_admins
from alerter.core.notices.plan import Plan, Situation
from alerter.core.policy import OWNER, Rule
from alerter.core.review.review import Case, Reviews
from alerter.core.units import MINUTE
from alerter.core.verdict import LOW, UNKNOWN

REVIEW_AGAIN_AFTER = 10 * MINUTE


def standing_objections(memory: Memory, reviews: Reviews) -> Iterable[Objection]:
    """The remembered objections, as this cycle's reviews have renewed or lifted them."""
    answered = {key: it.objection for key, it in reviews.items() if not it.failure}
    return filter(None, (memory.objections | answered).values())


def case_of(job: Job, rule: Rule, track: Track | None) -> Case:
    """What the review needs to know of this job's way up the rule's ladder."""
    if track is None or track.closed is not None or not track.shape.startswith(rule.shape):
        return Case(job, rule)
    if track.step >= len(rule.steps) or not (action := rule.steps[track.step]).acts:
        return Case(job, rule)
    mailed = {at for step, (at, _) in track.told.items() if OWNER in rule.steps[step].to}
    # A rule that does not really cancel keeps what was told on an earlier climb.
    warnings = {at for at in mailed if at >= (track.first_told or 0)} | {track.first_told}
    due = track.clock + action.after
    announced = (track.deadline or due) if action.cancel else max(track.run_from or 0, due)
    return Case(job, rule, tuple(sorted(filter(None, warnings))), announced, track.step)


def every_case(situation: Situation, plan: Plan) -> Iterator[Case]:
    """A case for each job that is low, or would be without an objection. A preview asks for all."""
    roster = situation.view.roster
    for name, judgement in plan.judgements.items():
        low = np.flatnonzero(judgement.verdicts == LOW.code).tolist()
        for slot in (*low, *judgement.objections):
            key = track_key(roster[slot].key, name)
            track = plan.changes.tracks.get(key, situation.memory.tracks.get(key))
            yield case_of(roster[slot], judgement.rule, track)


def keep_objections(situation: Situation, plan: Plan) -> None:
    """Stores new objections, drops those that no longer matter, and asks again about old ones."""
    changes, roster, now = plan.changes, situation.view.roster, situation.now
    for key, review in situation.reviews.items():
        if not review.failure and (review.objection or key in situation.memory.objections):
            changes.objections[key] = review.objection
    for key, objection in situation.memory.objections.items():
        judgement, slot = plan.judgements.get(objection.rule), roster.slots.get(objection.job)
        if key in situation.reviews:
            continue
        if judgement and slot and slot in judgement.objections:
            if abs(now - objection.at) >= REVIEW_AGAIN_AFTER:
                track = situation.memory.tracks.get(key)
                plan.to_review.append(case_of(roster[slot], judgement.rule, track))
        elif not (judgement and slot and judgement.when.verdict(slot) is UNKNOWN):
            changes.objections[key] = None


def tell_of_crossed_cards(situation: Situation, changes: Changes) -> None:
    """Tells the admins of each node whose GPU numbers may be crossed, unless they know."""
    nodes = {node for review in situation.reviews.values() for node in review.crossed}
    changes.crossed_told.update(dict.fromkeys(nodes, situation.now))
    if new := sorted(nodes - situation.memory.crossed_told.keys()):
        tell_admins(CardsCrossed(new), situation.policy, changes, situation.now)
