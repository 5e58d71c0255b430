"""A job whose use is a function of time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from alerter.core.job import Job
from alerter.core.roster import Floats

Curve = Callable[[Floats], Floats]  # from seconds since the job's start to readings, or NaN


@dataclass(frozen=True)
class SimulatedJob:
    """A job, and what it uses over time."""

    job: Job
    curves: Mapping[str, Sequence[Curve]]  # by metric, for each node or GPU; the last is repeated
