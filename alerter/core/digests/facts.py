"""The totals that a digest's condition can name."""

from typing import NamedTuple

from alerter.core.units import Kind


class Total(NamedTuple):
    """Where one total is found among a user's sums."""

    about: str  # cpu, gpu, mem, time, or zero: the GPUs that did nothing
    part: str  # of `ResourceHours`, or `share`


TOTALS = {
    "jobs": Total("", "jobs"),
    "cpu_hours": Total("cpu", "held"),
    "idle_cpu_hours": Total("cpu", "idle"),
    "cpu.util": Total("cpu", "util"),
    "cpu_share": Total("cpu", "share"),
    "gpu_hours": Total("gpu", "held"),
    "idle_gpu_hours": Total("gpu", "idle"),
    "zero_gpu_hours": Total("zero", "idle"),
    "gpu.util": Total("gpu", "util"),
    "gpu_share": Total("gpu", "share"),
    "mem_gb_hours": Total("mem", "held"),
    "idle_mem_gb_hours": Total("mem", "idle"),
    "mem.util": Total("mem", "util"),
    "time.util": Total("time", "util"),
}


KINDS = {
    name: Kind.PERCENT if total.part in ("util", "share") else Kind.NUMBER
    for name, total in TOTALS.items()
}
