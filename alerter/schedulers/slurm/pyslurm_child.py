"""Prints pyslurm's jobs in the form of `squeue --json`, so that one reader serves both."""

import json
import sys
from typing import Any

from alerter.core import hostlist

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
    "time_limit": "time_limit",
    "array_job_id": "array_id",
    "array_task_id": "array_task_id",
    "het_job_id": "heterogeneous_id",
    "het_job_offset": "heterogeneous_offset",
    "cpus": "cpus",
    "tasks": "ntasks",
    "nodes": "allocated_nodes",
}


def _attribute(job: Any, name: str) -> Any:
    try:
        return getattr(job, name, None)
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def _record(job: Any) -> dict[str, Any]:
    record = {field: _attribute(job, name) for field, name in _FIELDS.items()}
    mail_user = _attribute(job, "mail_user") or ""
    record["mail_user"] = mail_user if isinstance(mail_user, str) else ",".join(mail_user)
    layout = job.get_resource_layout_per_node()
    record["gres_detail"] = [
        ",".join(f"{name}:{g['count']}(IDX:{g['indexes']})" for name, g in node["gres"].items())
        for node in layout.values()
    ]
    allocation = [
        {
            "name": name,
            "cpus": {"count": len(hostlist.numbers(node["cpu_ids"]))},
            "memory": {"allocated": node["memory"] or 0},
        }
        for name, node in layout.items()
    ]
    return record | {"job_resources": {"nodes": {"allocation": allocation}}}


def main() -> None:
    """Prints the running and suspended jobs, or exits with the cause on stderr."""
    try:
        import pyslurm

        jobs = pyslurm.Jobs.load().values()
        records = [_record(job) for job in jobs if job.state in ("RUNNING", "SUSPENDED")]
    except ImportError as error:
        sys.exit(f"{error}. Install the pyslurm release that matches your Slurm")
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    json.dump({"jobs": records}, sys.stdout)


if __name__ == "__main__":
    main()
