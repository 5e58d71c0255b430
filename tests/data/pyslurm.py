"""Stands in for pyslurm, which builds only against the one Slurm release that it was made for."""

import os
import signal


def node(cpu_ids, memory=100, **gres):
    gpus = {f"gpu:{model}": {"count": n, "indexes": ids} for model, (n, ids) in gres.items()}
    return {"cpu_ids": cpu_ids, "memory": memory, "gres": gpus}


class Job:
    state, user_name, start_time, time_limit, is_batch_job = "RUNNING", "ada", 100, None, True

    def __init__(self, id, name=b"x", layout=None, **attributes):
        self.id, self._name, self._layout = id, name, layout or {"cpu1": node("0")}
        self.allocated_nodes = ",".join(self._layout)
        vars(self).update(attributes)

    @property
    def name(self):
        return self._name.decode()

    def get_resource_layout_per_node(self):
        return self._layout


class Jobs:
    @staticmethod
    def load():
        match os.environ.get("PYSLURM_FAULT"):
            case "overflow":
                raise OverflowError("value too large to convert to uint32_t")
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
        jobs = [
            Job(1, state="PENDING"),
            Job(4, b"uneven", {"cpu1": node("2-3", 600), "gpu1": node("1", 300)}),
            Job(5, layout={"gpu2": node("0", a100=(2, "0-1"), v100=(1, "2"))}, time_limit=30),
            Job(12, array_id=6, array_task_id=2),
            Job(19, b"latin1-\xe9\xff"),
        ]
        return {job.id: job for job in jobs}
