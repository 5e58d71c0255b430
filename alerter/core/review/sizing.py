"""What a job needs, by its use. Notices and digests both size a request here."""

import math

from alerter.core.units import DAY, GIB, HOUR

WORKING_CORES = 0.5
WORKING_GPU = 5  # percent
NO_REAL_LIMIT = 365 * DAY  # a time limit this long stands for none
_CORES_PER_GPU = 4  # fewer may not load a GPU's input fast enough
_CORE_NOISE = 0.2  # by which helper threads and the collector's timing raise a reading
_MEMORY_MARGIN = 1.3
_TIME_MARGIN = 1.5
_WORTH_SAYING = 0.6  # of what was asked for


def is_at_work(cores: float, gpu_percent: float) -> bool:
    """Whether a job with this mean use does its usual work. If not, its needs cannot be told."""
    return cores >= WORKING_CORES or gpu_percent >= WORKING_GPU


def fits_one_core(cores: float) -> bool:
    """Whether this much use is what a program on one thread shows."""
    return cores <= 1 + _CORE_NOISE


def cores_needed(peak: float, gpus: int) -> int:
    """The cores for a job with this peak and so many GPUs."""
    return max(math.ceil(peak - _CORE_NOISE), _CORES_PER_GPU * gpus, 1)


def memory_needed(peak: float) -> int:
    """The bytes for a job with this peak, in whole gigabytes."""
    return max(math.ceil(_MEMORY_MARGIN * peak / GIB), 1) * GIB


def time_needed(seconds: float) -> float:
    """The time limit for a job that ran so long."""
    step = HOUR if seconds > HOUR else HOUR / 4
    return math.ceil(_TIME_MARGIN * seconds / step) * step


def is_worth_saying(needed: float, asked: float) -> bool:
    """Whether a request would be so much smaller that its owner should hear of it."""
    return needed <= _WORTH_SAYING * asked
