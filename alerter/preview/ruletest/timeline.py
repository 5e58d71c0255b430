"""`0% for 1h, 90% for 10m, no data for 5m`: a metric's readings from a job's start on."""

import math
import re
from dataclasses import dataclass

import numpy as np

from alerter.config.fields import period
from alerter.core import units
from alerter.core.roster import Floats
from alerter.core.units import Kind


@dataclass(frozen=True)
class Timeline:
    """A level that changes in steps, by the time since the job's start."""

    ends: tuple[float, ...]
    levels: tuple[float, ...]

    @classmethod
    def parse(cls, text: str, kind: Kind) -> "Timeline":
        """The last stretch needs no length: then it lasts as long as the job."""
        ends: list[float] = []
        levels = []
        for stretch in re.split(r"(?<![0-9]),|,(?![0-9])", text):
            if ends and math.isinf(ends[-1]):
                raise ValueError('each stretch but the last needs a length, like "0% for 1h"')
            level, *length = re.split(r"\bfor\b", stretch.lower(), maxsplit=1)
            levels.append(math.nan if level.strip() == "no data" else units.parse(level, kind))
            ends.append((ends[-1] if ends else 0) + (period(length[0]) if length else math.inf))
        return cls(tuple(ends), tuple(levels))

    def scaled(self, factor: float) -> "Timeline":
        """The same timeline, with each level multiplied."""
        return Timeline(self.ends, tuple(level * factor for level in self.levels))

    def __call__(self, seconds: Floats) -> Floats:
        return np.array((*self.levels, math.nan))[np.searchsorted(self.ends, seconds, "right")]
