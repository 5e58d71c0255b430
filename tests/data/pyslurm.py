"""Stands in for pyslurm, which builds only against the one Slurm release that it was made for."""

import ast
import os
import re
import signal
from pathlib import Path


def node(cpu_ids, memory=100, **gres):
    gpus = {f"gpu:{model}": {"count": n, "indexes": ids} for model, (n, ids) in gres.items()}
    return {"cpu_ids": cpu_ids, "memory": memory, "gres": gpus}


class Job:
    state, user_name, start_time, time_limit, is_batch_job = "RUNNING", "ada", 100, None, True
    account = comment = group_name = partition = qos = reservation = resize_time = None
    array_id = array_task_id = heterogeneous_id = heterogeneous_offset = None
    suspend_time = pre_suspension_time = None

    def __init__(self, id, name=b"x", layout=None, **attributes):
        self.id, self._name, self._layout = id, name, layout or {"cpu1": node("0")}
        self.allocated_nodes = ",".join(self._layout)
        self.cpus = len(self._layout)
        vars(self).update(attributes)

    @property
    def name(self):
        return self._name.decode()

    def get_resource_layout_per_node(self):
        if any(each["gres"] == "unparsable" for each in self._layout.values()):
            raise ValueError("invalid literal for int() with base 10: 'CNT'")
        return self._layout


def recorded(path):
    """The jobs in a printout of the real pyslurm: three lines for each."""
    printout = Path(path).read_text(encoding="utf-8")
    pattern = r"^job (\d+)\n  (.*)\n  get_resource_layout_per_node\(\): (.*)$"
    for job_id, line, layout in re.findall(pattern, printout, re.MULTILINE):
        pairs = re.findall(r"(\w+)=('[^']*'|\{.*?\}|\S+)", line)
        attributes = {name: ast.literal_eval(value) for name, value in pairs}
        name = attributes.pop("name").encode() if "name" in attributes else b"latin1-\xe9\xff"
        yield Job(int(job_id), name, ast.literal_eval(layout), **attributes)


class Jobs:
    @staticmethod
    def load():
        match os.environ.get("PYSLURM_FAULT"):
            case "overflow":
                raise OverflowError("value too large to convert to uint32_t")
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
        if path := os.environ.get("PYSLURM_RECORDING"):
            return {job.id: job for job in recorded(path)}
        if lacking := os.environ.get("PYSLURM_LACKS"):
            delattr(Job, lacking)
        if given := os.environ.get("PYSLURM_JOBS"):
            return {each["id"]: Job(**each) for each in ast.literal_eval(given)}
        jobs = [
            Job(1, state="PENDING"),
            Job(4, b"uneven", {"cpu1": node("2-3", 600), "gpu1": node("1", 300)}, cpus=3),
            Job(5, layout={"gpu2": node("0", a100=(2, "0-1"), v100=(1, "2"))}, time_limit=30),
            Job(12, array_id=6, array_task_id=2),
            Job(19, b"latin1-\xe9\xff"),
        ]
        return {job.id: job for job in jobs}
