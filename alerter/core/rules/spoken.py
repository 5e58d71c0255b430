"""Conditions in plain words, for a reader who does not know the rules' language."""

from alerter.core import units
from alerter.core.condition import WHOLE_JOB, Condition, Fact, Measure
from alerter.core.queue import QUEUE_FACTS

_NOUNS = {
    "cpu.util": "CPU use",
    "cpu.cores": "number of busy cores",
    "mem.util": "memory use",
    "mem.used": "memory use",
    "gpu.util": "GPU use",
    "gpu.mem": "GPU memory use",
    "gpu.mem_util": "GPU memory use",
    "gpu.power": "GPU power",
    "gpu.sm_active": "activity of the GPU's processors",
    "gpu.tensor_active": "activity of the GPU's tensor cores",
    "elapsed": "run time",
    "time_left": "time left",
    "time_limit": "time limit",
    "cpus": "number of CPUs",
    "gpus": "number of GPUs",
    "nodes": "number of nodes",
    "mem": "allocated memory",
    "cpus_per_gpu": "number of CPUs per GPU",
    "mem_per_cpu": "memory per CPU",
    "mem_per_gpu": "memory per GPU",
    "gpus_per_node": "number of GPUs per node",
    "cpus_per_node": "number of CPUs per node",
    "waiting_jobs": "number of waiting jobs",
    "waiting_gpus": "number of GPUs that others wait for",
}


_SOME = ((">=", 1), (">", 0))
_STATS = {"mean": "average", "max": "peak", "min": "lowest", "last": "latest", "p50": "median"}


_OPERATORS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least", "==": "exactly"}


def spoken(part: Fact | Measure) -> str:
    """One comparison, as in "the peak GPU use is below 1% over 1 h"."""
    if isinstance(part, Fact) and part.name in QUEUE_FACTS and (part.op, part.value) in _SOME:
        return "others are waiting"
    name, kind = (
        (part.name, part.kind) if isinstance(part, Fact) else (part.metric.name, part.metric.kind)
    )
    claim = f"{noun(name)} is {_OPERATORS[part.op]} {units.show(part.value, kind)}"
    if isinstance(part, Fact):
        return f"the {claim}"
    words = [f"the {_STATS.get(part.stat, f'{part.stat[1:]}th percentile of the')} {claim}"]
    if part.window:
        words.append(
            f"over {'the whole job' if part.window == WHOLE_JOB else units.span(part.window)}"
        )
    if on := part.on:
        part_noun = "GPU" if on.per == "gpu" else "node"
        which: dict[float, str] = {0: f"any {part_noun}", 100: f"all {part_noun}s"}
        words.append(f"on {which.get(on.share, f'{on.share:g}% of the {part_noun}s')}")
    return " ".join(words)


def noun(name: str) -> str:
    """What a metric or a fact is called."""
    return _NOUNS.get(name, name)


def spoken_condition(condition: Condition) -> str:
    """A whole condition."""
    return ", and ".join(" or ".join(map(spoken, line)) for line in condition.lines)
