"""Made-up jobs in the form of `squeue --json` from Slurm 24.11."""

_ZERO = ("suspend_time", "pre_sus_time", "resize_time", "het_job_id", "het_job_offset")


def number(value):
    return {"set": value is not None, "infinite": False, "number": value or 0}


def record(job_id, start, user="ada", nodes=("n1",), cpus=8, gres="", **options):
    """`cpus`, `gres` and the options `host_cpus`, `threads` and `mem` (MiB) are for each node.

    `core_ids` are the cores that it holds there: by default, the first ones.
    With `end` it has completed. Any other option is a field, as Slurm names it.
    """
    threads, mem, end = options.pop("threads", 1), options.pop("mem", 16384), options.pop("end", 0)
    held = options.pop("core_ids", range(cpus // threads))
    cores = [
        {"index": core, "status": ["ALLOCATED" if core in held else "UNALLOCATED"]}
        for core in range(options.pop("host_cpus", cpus) // threads)
    ]
    allocation = [
        {
            "name": name,
            "cpus": {"count": cpus, "used": 0},
            "memory": {"allocated": mem, "used": 0},
            "sockets": [{"index": 0, "cores": cores}],
        }
        for name in nodes
    ]
    return {
        "account": "physics",
        "job_id": job_id,
        "job_state": ["COMPLETED" if end else "RUNNING"],
        "name": f"job{job_id}",
        "user_name": user,
        "partition": "main",
        "batch_flag": True,
        **dict.fromkeys(("comment", "group_name", "qos", "resv_name"), ""),
        **{name: number(0) for name in _ZERO},
        "start_time": number(start),
        "end_time": number(end or start + 7 * 86400),
        "time_limit": number(7 * 1440),
        "array_job_id": number(0),
        "array_task_id": number(None),
        "cpus": number(cpus * len(nodes)),
        "nodes": ",".join(nodes),
        "gres_detail": [gres] * len(nodes) if gres else [],
        "job_resources": {"nodes": {"allocation": allocation}},
        **options,
    }
