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
    "memory_per_cpu": "memory_per_cpu",
    "memory_per_node": "memory_per_node",
    "cpus_per_task": "cpus_per_task",
    "tasks_per_node": "ntasks_per_node",
    "tasks_per_tres": "ntasks_per_gpu",
    "threads_per_core": "threads_per_core",
    "required_nodes": "required_nodes",
    "features": "constraints",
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
    for field in ("mail_user", "features"):
        if isinstance(record.get(field), list):
            record[field] = ",".join(record[field])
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


def _gpu_request(job: Any, layout: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """How the job asked for its GRES. pyslurm cannot parse all of it, so the layout fills in."""
    per_node = getattr(job, "gres_per_node", {})
    per_task = getattr(getattr(job, "tres_per_task", None), "gres", {})
    record: dict[str, Any] = {
        "tres_per_node": ",".join(f"{name}:{count}" for name, count in per_node.items()),
        "tres_per_task": ",".join(f"{name}:{it.count}" for name, it in per_task.items()),
    }
    gpus = sum(
        held["count"] if isinstance(held, dict) else held
        for node in layout.values()
        for name, held in node["gres"].items()
        if name.partition(":")[0] == "gpu"
    )
    if not gpus:
        return record
    memory = sum(node["memory"] or 0 for node in layout.values())
    per_node_memory = getattr(job, "memory_per_node", None)
    if _has_memory_per_gpu(job) or (gpus > len(layout) and per_node_memory == memory / gpus):
        record["memory_per_tres"] = f"gpu:{memory // gpus}"
    elif gpus == len(layout):
        record["memory_per_node"] = None  # with one GPU on a node, --mem-per-gpu looks like --mem
    if getattr(job, "cpus_per_task", 1) is None:
        record["cpus_per_tres"] = f"gpu:{job.cpus // gpus}"
    if "gpu" not in record["tres_per_node"] + record["tres_per_task"]:
        record["cpus_per_task"] = None  # the record is not a full one: pyslurm loses --gpus
    return record


def _has_memory_per_gpu(job: Any) -> bool:
    try:
        return bool(getattr(job, "memory_per_gpu", None))
    except IndexError:  # it has the option, and pyslurm expects it in an older Slurm's form
        return True


def _record(job: Any) -> dict[str, Any]:
    try:
        layout = job.get_resource_layout_per_node()
        return _fields(job) | _gpu_request(job, layout) | _allocation(layout)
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
