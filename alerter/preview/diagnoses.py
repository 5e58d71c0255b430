"""A job's diagnosis, as the commands give it."""

from datetime import tzinfo
from typing import Any

from alerter.core.job import Job
from alerter.core.json_fields import iso
from alerter.core.memory.diagnosis import Diagnosis, Resource
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.tracks import track_key
from alerter.core.notices.plan import Plan
from alerter.core.review.review import Reviews
from alerter.core.verdict import LOW
from alerter.schedulers.registry import commands_for


def leading_evidence(job: Job, slot: int, plan: Plan, reviews: Reviews) -> Evidence | None:
    """Of the rules that find the job low, the evidence that says most about it."""
    found = []
    for name, judgement in plan.judgements.items():
        review = reviews.get(track_key(job.key, name))
        if judgement.verdict(slot) is LOW and review and review.evidence and review.diagnosis:
            diagnosis = review.diagnosis
            rank = (
                diagnosis.cause is None,
                judgement.rule.shadow,
                diagnosis.about is not Resource.GPU,
            )
            found.append((rank, review.evidence))
    return min(found, key=lambda each: each[0])[1] if found else None


def diagnosis_json(job: Job, diagnosis: Diagnosis, zone: tzinfo) -> dict[str, Any]:
    """These fields are public."""
    edit = commands_for(job).edit(job, diagnosis.need) if diagnosis.need else None
    since, options = diagnosis.idle_since, edit and (edit.add or edit.remove)
    return {
        "cause": diagnosis.cause,
        "idle": [{"node": part.node, "gpu": part.gpu} for part in diagnosis.idle],
        "idle_since": None if since is None else iso(since, zone),
        "request": {"remove": list(edit.remove), "add": list(edit.add)}
        if edit and options
        else None,
    }
