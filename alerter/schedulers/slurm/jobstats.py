"""The figures that Princeton's jobstats leaves in a job's AdminComment."""

import base64
import re
import zlib

import msgspec
from msgspec import Struct

from alerter.core.ended_job import ZERO, EndedJob

_PACKED = re.compile(r"JS1:(H4s[A-Za-z0-9+/=]+)")
_LARGEST = 2**23  # bytes, unpacked


class _Node(Struct):
    total_time: float | None = None  # CPU-seconds
    used_memory: float | None = None
    gpu_utilization: dict[str, float | None] = {}


class _Stats(Struct):
    nodes: dict[str, _Node]


def add_to(job: EndedJob, comment: str, nodes: int, shares_gpu: bool, unseen_nodes: bool) -> None:
    """Adds the comment's figures to the job. An empty or unreadable comment changes nothing.

    A job that `shares_gpu` holds shards of a card. One with `unseen_nodes` ran no step on them.
    """
    if not (packed := _PACKED.search(comment)):
        return
    try:
        text = zlib.decompressobj(wbits=31).decompress(base64.b64decode(packed[1]), _LARGEST)
        stats = list(msgspec.json.decode(text, type=_Stats).nodes.values())
    except (ValueError, zlib.error, msgspec.DecodeError, RecursionError):
        return
    nodes = max(nodes, len(stats), 1)
    times = [node.total_time for node in stats if node.total_time is not None]
    if unseen_nodes:  # jobstats reads the steps' cgroups, so it did not see those nodes either
        times = [time for time in times if time]
    if sum(times) > 0 and (sum(times), job.seconds) > (job.cpu_used, job.cpu_measured):
        job.cpu_used, job.cpu_measured = sum(times), job.seconds * len(times) / nodes
    peaks = [node.used_memory for node in stats if node.used_memory]
    if len(peaks) == nodes and sum(peaks) > job.mem_peak:
        job.mem_peak, job.mem_measured = sum(peaks), job.seconds
    if shares_gpu:  # the card's utilisation belongs to no single job
        return
    means = [
        mean
        for node in stats
        for mean in node.gpu_utilization.values()
        if mean is not None and 0 <= mean <= 100
    ]
    job.gpus = job.gpus or len(means)  # accounting counts GPUs only where the site asks it to
    # A slice of a card has no utilisation of its own, and may read zero.
    if means and len(means) <= job.gpus and not re.search(r"[0-9]g[._][0-9]+gb", job.gpu_model):
        job.gpu_used = sum(means) / 100 * job.seconds
        job.gpu_measured = job.seconds * len(means) / job.gpus
        job.gpu_zero = job.seconds * sum(mean < ZERO for mean in means)
