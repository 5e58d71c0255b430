"""Chooses a candidate, and says how sure that choice is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alerter.core.roster import Floats
from alerter.preview.tune.hours import Hours
from alerter.preview.tune.results import Result, total

FEWEST_JOBS = 10
WEIGHT = 2  # of an hour of destroyed work, against an hour that is freed
_TIE = 0.05
CRITERION = (
    f"the highest score among the candidates that flag at least {FEWEST_JOBS} jobs, where "
    f"score = freed - {WEIGHT} x (lost + redone). "
    f"Within {_TIE:.0%} of that score, the nearest to the current rule"
)
_DRAWS = 1000


@dataclass(frozen=True)
class Recommendation:
    """The best candidate. The ranges hold 90% of the draws of the flagged jobs."""

    result: Result
    score_range: tuple[float, float]
    gain_range: tuple[float, float]  # of its score, less that of the current rule
    beats_current: float  # the share of the draws in which its score is the higher one


def score(hours: Hours) -> float:
    """What acting would gain, in hours."""
    return hours.freed - WEIGHT * (hours.lost + hours.redone)


def recommend(results: Sequence[Result], resource: str) -> Recommendation | str:
    """The recommendation, or the reason why there is none."""

    def points(result: Result) -> float:
        return score(total(result.flagged.values(), resource))

    if not (enough := [it for it in results if len(it.flagged) >= FEWEST_JOBS]):
        most = max(len(it.flagged) for it in results)
        return (
            f"too few cases. A candidate must flag {FEWEST_JOBS} jobs, and the most that one "
            f"flagged is {most}. Try an earlier --since"
        )
    best = max(enough, key=points)
    if not any(resource in it.hours for it in best.flagged.values()):
        return f"the flagged jobs' {resource.upper()} use was not measured"
    if points(best) <= 0:
        return (
            f"no candidate that flags at least {FEWEST_JOBS} jobs has a score above 0. "
            "Mail these jobs' owners, but do not cancel"
        )
    current = next(it for it in results if it.candidate.current)
    as_good = (it for it in enough if points(it) >= (1 - _TIE) * points(best))
    best = min(as_good, key=lambda it: (*_distance(it, current), -points(it)))
    own, theirs = _drawn_scores([best, current], resource)
    gain = own - theirs
    return Recommendation(best, _range(own), _range(gain), float((gain > 1e-9).mean()))


def _distance(result: Result, current: Result) -> tuple[float, float]:
    """How far its threshold, and then its window, lies from the current rule's."""
    own, now = result.candidate.measure, current.candidate.measure
    window = 0 if own.window == now.window else abs(own.window - now.window)
    return abs(own.value - now.value), window


def _drawn_scores(results: Sequence[Result], resource: str) -> Floats:
    """By result and draw: the score when the flagged jobs are drawn anew, with replacement."""
    keys = sorted({key for result in results for key in result.flagged})
    scores = np.zeros((len(results), len(keys)))
    for row, result in zip(scores, results, strict=True):
        own = {key: score(total([it], resource)) for key, it in result.flagged.items()}
        row[:] = [own.get(key, 0) for key in keys]
    # The seed is fixed, so the same past gives the same answer.
    random = np.random.default_rng(0)
    draws = (random.integers(len(keys), size=len(keys)) for _ in range(_DRAWS))
    return np.column_stack([scores[:, draw].sum(axis=1) for draw in draws])


def _range(values: Floats) -> tuple[float, float]:
    low, high = np.percentile(values, (5, 95))
    return float(low), float(high)
