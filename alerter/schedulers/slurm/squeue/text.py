"""squeue's text listing, which costs a fortieth of its JSON. It only tells whom to ask about.

squeue escapes nothing, so a row and each text of a user's end with random words, which no job's
name can foresee.
"""

import grp
import math
import secrets
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from hashlib import blake2b

from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.slurm import states
from alerter.schedulers.slurm.programs import output, squeue_seconds

# These show a change of anything that `Job` takes from the JSON, except `mail_user`, which squeue
# cannot print. `Row` reads the first six by place. Newer fields would fail on older releases.
_PLAIN = (
    "TimeUsed", "JobID", "GroupID", "ArrayJobID", "ArrayTaskID", "NumNodes", "State", "Cluster",
    "StartTime", "EndTime", "TimeLimit", "RestartCnt", "ResizeTime", "NodeList", "NumCPUs",
    "NumTasks", "tres-alloc", "OverSubscribe", "UserName", "Partition", "QOS", "Reservation",
)  # fmt: skip
_FREE_TEXT = ("Name", "Comment", "Account")
FIELDS = (*_PLAIN, *_FREE_TEXT)
_LONGEST_ROW = 2**22  # bytes


class NotText(Failure):
    """What squeue printed is not the listing that we asked for."""


class Row:
    """One job in the text. A NUL precedes each free text, as none of Slurm's strings holds one."""

    __slots__ = ("_fields", "_group", "_used", "fingerprint", "id")

    def __init__(self, text: bytes, group_name: Callable[[bytes], bytes]) -> None:
        if text.count(b"\0") != len(_FREE_TEXT) or text.count(b"|") < len(_PLAIN):
            raise NotText("a row does not have the fields that were asked for")
        self._used, job_id, gid, self._fields = text.split(b"|", 3)
        if not job_id.isdigit():
            raise NotText("a row has no job id")
        self.id, self._group = job_id.decode(), group_name(gid)
        self.fingerprint = blake2b(self._group + self._fields, digest_size=16).digest()

    @property
    def selector(self) -> str:
        """What names this job to `squeue --jobs`, where one task's raw id is the whole array's."""
        array, task, _ = self._fields.split(b"|", 2)
        is_task = array.isdigit() and task.isdigit()
        return f"{array.decode()}_{task.decode()}" if is_task else self.id

    @property
    def nodes(self) -> int:
        """How many nodes the job holds. squeue may write a large number as 2K."""
        count = self._fields.split(b"|", 3)[2]
        return int(count) if count.isdigit() else 1024

    def describes(self, job: Job) -> bool:
        """Whether the JSON, which is read later, agrees with this row.

        Otherwise a change between the two calls would stay with us if it were then undone. So
        would a user or a group whose name could not be looked up just then.
        """
        plain, *free = self._fields.decode(errors="replace").split("\0")
        fields = dict(zip(_PLAIN[3:], plain.split("|"), strict=False))
        fields |= zip(_FREE_TEXT, free, strict=True)
        texts = {
            "Name": job.name,
            "Comment": job.comment,
            "Account": job.account,
            "Partition": job.partition,
            "QOS": job.qos,
            "Reservation": job.reservation,
        }
        limit = squeue_seconds(fields["TimeLimit"])
        return (
            states.is_paused(fields["State"]) == job.suspended
            and (limit is None or math.isnan(job.limit) or limit == job.limit)
            and all(fields[name] in (value, value or "(null)") for name, value in texts.items())
            and (not job.user.isdigit() or fields["UserName"] in (job.user, "nobody"))
            and (bool(job.group) or self._group.isdigit())
        )

    def shows_new_pause(self, job: Job, now: float) -> bool:
        """Whether the job has been suspended and resumed since this record of it was read.

        That moves a job's end time. For a job that has none, only its run time tells.
        """
        if job.time_limit is not None:
            return False
        if (used := squeue_seconds(self._used.decode(errors="replace"))) is None:
            return True
        expected = job.elapsed(int(now))
        return used != expected if job.suspended else used < expected


def rows(timeout: float, newest_first: bool = True) -> dict[str, Row]:
    """Returns the jobs that hold an allocation, by raw id. Raises Failure.

    The text has no last line, so a cut between two rows does not show. With the newest first,
    it takes jobs that the caller already knows of, and will miss.
    """
    # Each begins with a letter, as a digit would be read as a width.
    between, end = f"x{secrets.token_hex(6)}", f"y{secrets.token_hex(6)}"
    # With no width before the suffix, a field is neither padded nor cut.
    layout = f"{':|,'.join(_PLAIN)}:|{between},{f':{between},'.join(_FREE_TEXT)}:{end}"
    order = "--sort=-i" if newest_first else "--sort=i"
    command = ["squeue", "--noheader", *states.SQUEUE_FILTER, order, f"--Format={layout}"]
    pieces = output(command, timeout, env={"TZ": "UTC0"})  # a zone that is quick and never shifts
    found: dict[str, Row] = {}
    mark, group_name = between.encode(), cache(_group_name)
    for text in _split(pieces, f"{end}\n".encode()):
        row = Row(text.replace(mark, b"\0"), group_name)
        if found.setdefault(row.id, row) is not row:
            raise NotText(f"job {row.id} has two rows")
    return found


def _group_name(gid: bytes) -> bytes:
    """A job that was read while its group had no name has to be read again once it has one.

    squeue would look the name up anew for each job, which doubles its cost.
    """
    try:
        return ascii(grp.getgrgid(int(gid)).gr_name).encode()
    except (KeyError, OverflowError, ValueError):
        return gid


def _split(pieces: Iterable[bytes], end: bytes) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        *whole, rest = (rest + piece).split(end)
        yield from whole
        if len(rest) > _LONGEST_ROW:
            break
    if rest:
        raise NotText("it is cut short, or in another form than was asked for")
