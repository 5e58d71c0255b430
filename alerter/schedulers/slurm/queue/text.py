"""Pending jobs, nodes and reservations from the text that Slurm's programs print.

squeue escapes nothing, and a user can put a line break and any text into a job's features. So its
fields are parted by a mark that is drawn at random for each call, which no job can hold.
"""

import codecs
import math
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence

from alerter.core import hostlist
from alerter.core.errors import Failure
from alerter.schedulers.slurm.programs import output, squeue_seconds
from alerter.schedulers.slurm.queue.nodes import ClusterNode, Reservation, stated_node
from alerter.schedulers.slurm.queue.pending import (
    Pending,
    Request,
    Wait,
    gpus_asked,
    is_for_cluster,
    task_count,
    throttle_of,
    wait_of,
)

# With these, times are plain seconds, and an array's list of tasks is not cut short.
ENVIRONMENT = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
SQUEUE_PENDING = ("squeue", "--all", "--local", "--states=PENDING")
_OF_JOB = ("JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "EligibleTime", "Reason")
_OF_REQUEST = (
    "StateCompact", "Cluster", "SiblingsActive", "UserName", "Partition", "NumNodes", "Sockets",
    "NumTasks", "tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task", "tres-alloc",
    "TimeLimit", "Reservation", "ReqNodes", "Feature", "ExcNodes",
)  # fmt: skip
_OF_NODE = "NodeList", "PartitionName", "Available", "StateComplete", "Features", "Gres", "GresUsed"
_NOT_SET = ("(null)", "N/A")
_LONGEST_HEADER = 2**12
_MOST_LOOK_UPS = 20  # of arrays, in one listing
_SETTING = re.compile(r"(?:^| )(ReservationName|StartTime|EndTime|Nodes)=(.*?)(?= \w+=|$)")


class _Table:
    """One call of a program that prints a header and rows in the format that it is given."""

    def __init__(self) -> None:
        mark = f"@{secrets.token_urlsafe(6)}"
        self.between, self._end = f"{mark}|", f"{mark}."

    def long_format(self, fields: Sequence[str]) -> str:
        """The option that asks for these fields, each at its full length."""
        return f"--Format={f':{self.between},'.join(fields)}:{self._end}"

    def short_format(self, fields: Sequence[str]) -> str:
        """The option that asks for fields like %A."""
        return f"--format={self.between.join(fields)}{self._end}"

    def rows(self, command: Sequence[str], timeout: float) -> Iterator[str]:
        """Yields the header, which proves that the format was understood, and then each row."""
        rest, has_header = "", False
        pieces = output(command, timeout, env=ENVIRONMENT)
        for piece in codecs.iterdecode(pieces, "utf-8", errors="replace"):
            *rows, rest = (rest + piece).split(f"{self._end}\n")
            has_header = has_header or bool(rows)
            if not has_header and len(rest) > _LONGEST_HEADER:
                break
            yield from rows
        if not has_header:
            raise Failure(f"{command[0]} did not print the format that it was given")
        if rest.strip():
            raise Failure(f"the reply of {command[0]} is cut short")


class JoinedArrays:
    """Asks scontrol what squeue loses when it joins an array's records into one row.

    A pending task has a record of its own once it was requeued, held or changed. The row then lacks
    the throttle, and does not say how many tasks have each of its reasons.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout, self._calls_left = timeout, 0
        self._throttles: dict[int, int] = {}
        self._before: dict[int, int] = {}

    def begin_listing(self) -> None:
        """Forgets the arrays that the last listing did not ask about."""
        self._before, self._throttles, self._calls_left = self._throttles, {}, _MOST_LOOK_UPS

    def look_up(self, array: int, listed: int, mixed: bool) -> tuple[int, int]:
        """Returns its tasks that wait, and its throttle. `mixed` means that some listed do not."""
        if array in self._before and not mixed:
            self._throttles[array] = self._before[array]
        elif tasks := self._unsplit_tasks(array):
            self._throttles[array] = throttle_of(tasks)
            listed = task_count(tasks) if mixed else listed
        elif mixed:
            listed = 1
        return listed, self._throttles.get(array, 0)

    def _unsplit_tasks(self, array: int) -> str:
        if not self._calls_left:
            return ""
        self._calls_left -= 1
        command = ["scontrol", "--oneliner", "show", "job", str(array)]
        try:
            reply = b"".join(output(command, self._timeout, env=ENVIRONMENT))
        except Failure:
            self._calls_left = 0
            return ""
        # Only the reply's very beginning is read, as no user's text comes before that.
        found = re.match(
            rb"JobId=%d ArrayJobId=%d ArrayTaskId=([-0-9,:%%]+) " % (array, array), reply
        )
        return found[1].decode() if found else ""


def pending_jobs(timeout: float, arrays: JoinedArrays) -> list[Pending]:
    """Returns this cluster's pending jobs. Raises Failure unless squeue prints them as asked."""
    table = _Table()
    # The default order costs more, as it compares the names of partitions.
    command = [*SQUEUE_PENDING, "--sort=i", table.long_format(_OF_JOB + _OF_REQUEST)]
    rows = table.rows(command, timeout)
    *titles, excluded = next(rows).split(table.between)
    if len(titles) != len(_OF_JOB + _OF_REQUEST) - 1 or not all(map(str.strip, titles)):
        raise Failure("squeue does not know all the fields that it was asked for")
    arrays.begin_listing()
    try:
        jobs = list(_jobs(rows, table.between, arrays))
        # Older releases print an empty column for this field, and have it only in the short format.
        if not excluded.strip() and any(job.request.wait is not Wait.OTHER for job in jobs):
            return _with_exclusions(jobs, timeout)
    except ValueError as error:
        raise Failure(f"a job in squeue's reply cannot be read: {error}") from None
    return jobs


def _jobs(rows: Iterator[str], between: str, arrays: JoinedArrays) -> Iterator[Pending]:
    requests: dict[tuple[str, str], Request | None] = {}
    for row in rows:
        job, array, tasks, het_job, eligible, reason, rest = row.split(between, len(_OF_JOB))
        if (reason, rest) not in requests:
            requests[reason, rest] = _request(reason, rest.split(between))
        if not (request := requests[reason, rest]):
            continue
        since = int(eligible) if eligible.isdecimal() else 0
        if tasks == "N/A":
            yield Pending(
                int(job), request, since, 0, 1, 0, 0 if het_job == "N/A" else int(het_job)
            )
        else:
            count, throttle = task_count(tasks), throttle_of(tasks)
            if not throttle and count > 1 and request.wait is not Wait.OTHER:
                mixed = any(wait_of(each) is Wait.OTHER for each in _reasons(reason))
                count, throttle = arrays.look_up(int(array), count, mixed)
            yield Pending(int(job), request, since, int(array), count, throttle)


def _reasons(joined: str) -> list[str]:
    # A comma inside one reason has a space after it, or stands in a list of nodes.
    return re.split(r",(?=[A-Z][A-Za-z]+(?:,|$| required))", joined)


def _request(reason: str, fields: list[str]) -> Request | None:
    (
        state, cluster, siblings, user, partitions, nodes, sockets, tasks, per_job, per_node,
        per_socket, per_task, tracked, limit, reservations, required, features, excluded,
    ) = ("" if field in _NOT_SET else field for field in fields)  # fmt: skip
    if state != "PD" or not is_for_cluster(cluster, siblings):
        return None
    counts = _count(nodes), _count(sockets), _count(tasks)
    gpus = gpus_asked(per_job, per_node, per_socket, per_task, counts)
    return Request(
        user,
        wait_of(_reasons(reason)[0]),
        partitions,
        counts[0],
        *(gpus if gpus[0] else gpus_asked(tracked, "", "", "", counts)),
        _seconds(limit),
        reservations,
        required,
        excluded,
        features,
    )


def _count(text: str) -> int:
    """The least of a range like 2-4. What is not set counts as 1."""
    least = text.partition("-")[0]
    return max(int(least), 1) if least.isdecimal() else 1


def _seconds(limit: str) -> float:
    seconds = squeue_seconds(limit)
    return math.inf if seconds is None else seconds


def _with_exclusions(jobs: list[Pending], timeout: float) -> list[Pending]:
    """Adds the excluded nodes from a second call. A job that has started since is left out."""
    table = _Table()
    rows = table.rows([*SQUEUE_PENDING, "--sort=i", table.short_format(["%A", "%x"])], timeout)
    next(rows)
    excluded = {int(job): nodes for job, nodes in (row.split(table.between) for row in rows)}
    return [
        job._replace(request=job.request._replace(excluded=nodes)) if nodes else job
        for job in jobs
        if (nodes := excluded.get(job.id)) is not None
    ]


def cluster_nodes(timeout: float) -> list[ClusterNode]:
    """Returns the nodes that can take jobs, from sinfo."""
    table = _Table()
    rows = table.rows(["sinfo", "--all", "--local", "--Node", table.long_format(_OF_NODE)], timeout)
    if not all(map(str.strip, next(rows).split(table.between))):
        raise Failure("sinfo does not know all the fields that it was asked for")
    partitions: dict[str, list[str]] = defaultdict(list)
    stated: dict[str, list[str]] = {}
    try:
        for row in rows:
            name, partition, available, state, features, gres, used = row.split(table.between)
            stated[name] = [state, features, gres, used]
            if available in ("up", "drain"):  # a draining partition still starts the jobs in it
                partitions[name].append(partition)
        nodes = [stated_node(name, partitions[name], *fields) for name, fields in stated.items()]
    except ValueError as error:
        raise Failure(f"a node in sinfo's reply cannot be read: {error}") from None
    if not nodes:
        raise Failure("sinfo lists no node")
    return [node for node in nodes if node]


def reservations(timeout: float) -> list[Reservation]:
    """Returns the reservations, from scontrol. Only admins can write to its fields."""
    command = ["scontrol", "--oneliner", "show", "reservation"]
    text = b"".join(output(command, timeout, env=ENVIRONMENT)).decode(errors="replace").strip()
    if text.startswith("No reservations"):
        return []
    try:
        return [_reservation(dict(_SETTING.findall(line))) for line in text.split("\n")]
    except (KeyError, ValueError):
        raise Failure("scontrol did not print a list of reservations") from None


def _reservation(settings: dict[str, str]) -> Reservation:
    nodes = [] if settings["Nodes"] in _NOT_SET else hostlist.expand(settings["Nodes"])
    start, end = int(settings["StartTime"]), int(settings["EndTime"])
    return Reservation(settings["ReservationName"], frozenset(nodes), start, end)
