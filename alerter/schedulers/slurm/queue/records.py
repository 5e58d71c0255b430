"""Pending jobs, nodes and reservations from Slurm's JSON, from 21.08 to 26.05."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from alerter.core import hostlist
from alerter.core.errors import Failure
from alerter.core.text import plain
from alerter.schedulers.slurm import stream
from alerter.schedulers.slurm.amounts import Amount, amount
from alerter.schedulers.slurm.listing import user_name
from alerter.schedulers.slurm.queue.nodes import ClusterNode, Reservation, stated_node
from alerter.schedulers.slurm.queue.pending import (
    NODES_REQUIRED,
    Pending,
    Request,
    gpus_asked,
    is_for_cluster,
    task_count,
    throttle_of,
    wait_of,
)
from alerter.schedulers.slurm.rest.replies import decoded

Words = str | list[str] | None  # older releases join a list with commas
_user_name = lru_cache(maxsize=4096)(user_name)  # a listing can lack the name in every record


class _Job(Struct, gc=False):
    job_id: int
    job_state: Words
    state_reason: str | None = None
    state_description: str | None = None
    cluster: str | None = None
    federation_siblings_active: Words = None
    user_name: str | None = None
    user_id: int | None = None
    partition: str | None = None
    eligible_time: Amount = None
    submit_time: Amount = None
    time_limit: Amount | str = None
    array_job_id: Amount = None
    array_task_string: str | None = None
    array_max_tasks: Amount = None
    het_job_id: Amount = None
    node_count: Amount = None
    sockets_per_node: Amount = None
    tasks: Amount = None
    tres_per_job: str | None = None
    tres_per_node: str | None = None
    tres_per_socket: str | None = None
    tres_per_task: str | None = None
    tres_req_str: str | None = None
    resv_name: str | None = None
    required_nodes: Words = None
    excluded_nodes: Words = None
    features: str | None = None


class _Node(Struct):
    name: str
    state: Words
    partitions: Words = None
    state_flags: Words = None
    features: Words = None
    gres: str | None = None
    gres_used: str | None = None


class _PartitionState(Struct):
    state: Words = None


class _Partition(_PartitionState, kw_only=True):
    name: str
    partition: _PartitionState | None = None  # where newer releases have the state


class _Reservation(Struct):
    name: str
    start_time: Amount
    end_time: Amount
    node_list: str | None = None


class _Reply(Struct):
    nodes: list[_Node] = []
    partitions: list[_Partition] = []
    reservations: list[_Reservation] = []
    errors: list[Any] | None = None


def pending_jobs(pieces: Iterable[bytes]) -> list[Pending]:
    """Returns this cluster's pending jobs. Raises Failure unless the whole listing can be read."""
    here: list[str] = []
    requests: dict[Request, Request] = {}
    found = []
    for job in stream.records(pieces, _Job, _refuse, here.append):
        # A flag beside the state, such as REVOKED or REQUEUE_HOLD, keeps a job from starting.
        if _joined(job.job_state) != "PENDING":
            continue
        request, tasks = _request(job), job.array_task_string or ""
        array = amount(job.array_job_id) or 0
        pending = Pending(
            job.job_id,
            requests.setdefault(request, request),
            amount(job.eligible_time) or amount(job.submit_time) or 0,
            array,
            task_count(tasks) if tasks else 1,
            (amount(job.array_max_tasks) or throttle_of(tasks)) if array else 0,
            amount(job.het_job_id) or 0,
        )
        found.append((pending, job.cluster or "", _joined(job.federation_siblings_active)))
    name = here[0].lower() if here else ""
    return [
        pending
        for pending, cluster, siblings in found
        if (not name or cluster.lower() in (name, "")) and is_for_cluster(cluster, siblings)
    ]


def _refuse(job_id: Any, error: object) -> None:
    raise Failure(plain(f"job {job_id} in the listing cannot be read: {error}", 200))


def _request(job: _Job) -> Request:
    reason, description = job.state_reason or "", job.state_description or ""
    if not reason:
        _refuse(job.job_id, 'it has no "state_reason"')
    if description.startswith((NODES_REQUIRED, "ReqNodeNotAvail")):
        reason = description if reason in ("Resources", "Priority", "ReqNodeNotAvail") else reason
    counts = amount(job.node_count) or 1, amount(job.sockets_per_node) or 1, amount(job.tasks) or 1
    asked = job.tres_per_job, job.tres_per_node, job.tres_per_socket, job.tres_per_task
    gpus = gpus_asked(*(each or "" for each in asked), counts)
    minutes = None if isinstance(job.time_limit, str) else amount(job.time_limit)
    if not job.user_name and job.user_id is None:
        _refuse(job.job_id, 'it has no "user_name" and no "user_id"')
    return Request(
        job.user_name or _user_name(None, job.user_id),
        wait_of(reason),
        job.partition or "",
        counts[0],
        *(gpus if gpus[0] else gpus_asked(job.tres_req_str or "", "", "", "", counts)),
        minutes * 60 if minutes else math.inf,
        job.resv_name or "",
        _joined(job.required_nodes),
        _joined(job.excluded_nodes),
        job.features or "",
    )


def _joined(words: Words) -> str:
    return ",".join(words) if isinstance(words, list) else words or ""


def _reply(pieces: Iterable[bytes]) -> _Reply:
    if (reply := decoded(pieces, _Reply)).errors:
        raise Failure(plain(f"Slurm reports an error: {reply.errors[0]}", 200))
    return reply


def open_partitions(pieces: Iterable[bytes]) -> set[str]:
    """Returns the partitions that start jobs, from slurmrestd's `partitions`."""
    return {
        each.name
        for each in _reply(pieces).partitions
        if _joined((each.partition or each).state).upper() in ("UP", "DRAIN")
    }


def cluster_nodes(pieces: Iterable[bytes], partitions: set[str]) -> list[ClusterNode]:
    """Returns the nodes that can take jobs in these partitions, from slurmrestd's `nodes`."""
    try:
        nodes = [
            stated_node(
                each.name,
                [name for name in _joined(each.partitions).split(",") if name in partitions],
                f"{_joined(each.state)},{_joined(each.state_flags)}",
                _joined(each.features),
                each.gres or "",
                each.gres_used or "",
            )
            for each in _reply(pieces).nodes
        ]
    except ValueError as error:
        raise Failure(f"a node cannot be read: {error}") from None
    if not nodes or not partitions:
        raise Failure("it lists no node, or no partition that is up")
    return [node for node in nodes if node]


def reservations(pieces: Iterable[bytes]) -> list[Reservation]:
    """Returns the reservations, from slurmrestd's `reservations`."""
    try:
        return [
            Reservation(
                each.name,
                frozenset(hostlist.expand(each.node_list or "")),
                amount(each.start_time) or 0,
                amount(each.end_time) or math.inf,
            )
            for each in _reply(pieces).reservations
        ]
    except ValueError as error:
        raise Failure(f"a reservation cannot be read: {error}") from None
