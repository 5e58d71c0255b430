"""Prints pyslurm's jobs in the form of `squeue --json`, so that one reader serves both."""

import json
import sys
from typing import Any

from alerter.core import hostlist
from alerter.schedulers.slurm import states

_FIELDS = {
    "job_id": "id",
    "job_state": "state",
    "user_name": "user_name",
    "user_id": "user_id",
    "group_name": "group_name",
    "account": "account",
    "partition": "partition",
    "qos": "qos",
    "resv_name": "reservation",
    "name": "name",
    "comment": "comment",
    "batch_flag": "is_batch_job",
    "start_time": "start_time",
    "suspend_time": "suspend_time",
    "pre_sus_time": "pre_suspension_time",
    "resize_time": "resize_time",
    "time_limit": "time_limit",
    "array_job_id": "array_id",
    "array_task_id": "array_task_id",
    "het_job_id": "heterogeneous_id",
    "het_job_offset": "heterogeneous_offset",
    "cpus": "cpus",
    "tasks": "ntasks",
    "nodes": "allocated_nodes",
    "mail_user": "mail_user",
    "shared": "resource_sharing",
}
_LONGEST_CORE_LIST = 127  # characters: pyslurm cuts a longer one short


def _fields(job: Any) -> dict[str, Any]:
    """An attribute that this pyslurm lacks is left out, so that the reader names the field."""
    record = {}
    for field, name in _FIELDS.items():
        try:
            record[field] = getattr(job, name)
        except UnicodeDecodeError as error:
            record[field] = error.object.decode(errors="replace")
        except AttributeError:
            continue
    if isinstance(record.get("mail_user"), list):
        record["mail_user"] = ",".join(record["mail_user"])
    if record.get("shared") == "NO":
        record["shared"] = "none"
    # pyslurm gives None for the number 0, and a task that runs always has a number.
    if record.get("array_job_id") and "array_task_id" in record:
        record["array_task_id"] = record["array_task_id"] or 0
    return record


def _gres(name: str, held: int | dict[str, Any]) -> str:
    """Undoes pyslurm's parsing. It takes the CNT of `gpu(CNT:2)` for a type."""
    if isinstance(held, dict):
        return f"{name}:{held['count']}(IDX:{held['indexes']})"
    return f"{name.removesuffix(':CNT')}:{held}"


def _allocation(layout: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """`cpu_ids` numbers cores, not CPUs. API 38 lists the same, so its form is used."""
    whole = all(0 < len(node["cpu_ids"] or "") < _LONGEST_CORE_LIST for node in layout.values())
    nodes = [
        {
            "nodename": name,
            "memory_allocated": node["memory"] or 0,
            "sockets": {"0": {"cores": dict.fromkeys(hostlist.numbers(node["cpu_ids"]), "held")}},
        }
        for name, node in layout.items()
        if whole
    ]
    return {
        "job_resources": {"allocated_nodes": nodes},
        "tres_alloc_str": f"mem={sum(node['memory'] or 0 for node in layout.values())}M",
        "gres_detail": [
            ",".join(_gres(*each) for each in node["gres"].items()) for node in layout.values()
        ],
    }


def _record(job: Any) -> dict[str, Any]:
    try:
        return _fields(job) | _allocation(job.get_resource_layout_per_node())
    except Exception as error:  # one job that pyslurm cannot parse must not cost the others
        cause = f"pyslurm raises {type(error).__name__}: {error}"
        return {"job_id": job.id, "job_state": job.state, "pyslurm_error": cause}


def main() -> None:
    """Prints the running and suspended jobs, or exits with the cause on stderr."""
    try:
        import pyslurm

        jobs = pyslurm.Jobs.load().values()
        records = [_record(job) for job in jobs if states.is_live(job.state)]
    except ImportError as error:
        sys.exit(f"{error}. Install the pyslurm release that matches your Slurm")
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    json.dump({"jobs": records}, sys.stdout)


if __name__ == "__main__":
    main()
