"""The results as the JSON that `tune` prints, and from which it makes its tables."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from alerter.core.policy import Rule
from alerter.preview.tune.grid import threshold_text, window_text
from alerter.preview.tune.hours import METRIC_OF
from alerter.preview.tune.recommend import CRITERION, Recommendation, recommend, score
from alerter.preview.tune.results import Flagged, Result, total


def report(rule: Rule, results: Sequence[Result]) -> dict[str, Any]:
    """All candidates, the recommendation, and the causes under the recommended or current one."""
    current = next(it for it in results if it.candidate.current)
    resource = "gpu" if current.candidate.measure.needs_gpu else "cpu"
    found = recommend(results, resource)
    chosen = found.result if isinstance(found, Recommendation) else current
    by_cause: dict[str | None, list[Flagged]] = defaultdict(list)
    for each in chosen.flagged.values():
        by_cause[each.cause].append(each)
    causes = sorted(by_cause.items(), key=lambda pair: (-len(pair[1]), pair[0] or ""))
    return {
        "rule": rule.name,
        "shadow": rule.shadow,
        "varied": current.candidate.measure.text,
        "resource": resource,
        "candidates": [_candidate(it, resource) for it in results],
        "criterion": CRITERION,
        "recommended": chosen.candidate.text if isinstance(found, Recommendation) else None,
        "why_none": found if isinstance(found, str) else None,
        "uncertainty": _uncertainty(found) if isinstance(found, Recommendation) else None,
        "causes": [{"cause": cause, **_figures(own, resource)} for cause, own in causes],
    }


def _candidate(result: Result, resource: str) -> dict[str, Any]:
    measure = result.candidate.measure
    return {
        "when": result.candidate.text,
        "window": window_text(measure.window) or None,
        "threshold": threshold_text(measure.value, measure.metric.kind),
        "current": result.candidate.current,
        "mails": result.mails,
        **_figures(result.flagged.values(), resource),
    }


def _figures(flagged: Collection[Flagged], resource: str) -> dict[str, float]:
    hours = {
        f"{name}_{each}_hours": round(float(value), 2)
        for each in METRIC_OF
        for name, value in total(flagged, each)._asdict().items()
    }
    return {
        "flagged": len(flagged),
        "went_on_to_work": sum(it.went_on_to_work for it in flagged),
        **hours,
        "score": round(float(score(total(flagged, resource))), 2),
    }


def _uncertainty(found: Recommendation) -> dict[str, Any]:
    users = Counter(it.job.user for it in found.result.flagged.values())
    return {
        "score": [round(it, 2) for it in found.score_range],
        "gain_over_current": [round(it, 2) for it in found.gain_range],
        "beats_current": found.beats_current,
        "users": len(users),
        "most_jobs_of_one_user": max(users.values()),
    }
