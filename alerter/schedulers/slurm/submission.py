"""What a job asked for, as Slurm's record keeps it."""

import sys

from msgspec import Struct

from alerter.schedulers.slurm.amounts import Amount, amount


class SubmittedFields(Struct, gc=False, kw_only=True):
    """The fields of a listed job that tell how it asked for its resources."""

    tres_per_node: str | None = None
    tres_per_job: str | None = None
    tres_per_task: str | None = None
    memory_per_cpu: Amount = None
    memory_per_node: Amount = None


def submitted(record: SubmittedFields) -> str:
    """Those fields as one text for `Job.submitted`. Jobs that ask alike share it in memory."""
    values = ((name, getattr(record, name)) for name in SubmittedFields.__struct_fields__)
    stated = ((name, it if isinstance(it, str) else amount(it)) for name, it in values)
    return sys.intern(" ".join(f"{name}={value}" for name, value in stated if value))
