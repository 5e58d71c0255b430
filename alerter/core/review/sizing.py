"""What a job needs, by its use. Notices and digests must suggest the same request."""

import math
from dataclasses import dataclass

from alerter.core.units import DAY, GIB

# Below both, a job is not at its usual work, and its use says nothing of its needs.
WORKING_CORES = 0.5
WORKING_GPU = 5  # percent
CORES_PER_GPU = 4  # to keep it fed
NO_REAL_LIMIT = 365 * DAY  # what Slurm shows for a job without one
_MEMORY_MARGIN = 1.3


@dataclass(frozen=True)
class Request:
    """What to ask for next time. None leaves a part as it is."""

    nodes: int | None = None
    gpus: int | None = None
    cpus: int | None = None
    mem_gb: int | None = None  # on each node


def cores_for(peak: float) -> int:
    return max(math.ceil(peak - 0.2), 1)


def gigabytes_for(peak: float) -> int:
    return math.ceil(_MEMORY_MARGIN * peak / GIB)
