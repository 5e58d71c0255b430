"""The `jobs:` section."""

from typing import Annotated, Self

from pydantic import model_validator

from alerter.config.fields import File, Misplaced, Text, TokenLogin, Url, choice, whole

# Each is in `SOURCES` in schedulers/registry.py.
JOB_SOURCES = ("slurm", "pyslurm", "slurmrestd", "slurm-web", "gridengine", "file", "demo")
LOCAL_SLURM = ("slurm", "pyslurm")  # with these, Slurm's commands are at hand
_ONLY_FOR = {
    "path": ("file",),
    "url": ("slurmrestd", "slurm-web"),
    "cluster": ("slurm-web",),
    "notify_socket": (*LOCAL_SLURM, "slurmrestd", "slurm-web"),
    "gpu_resource": ("gridengine", "file"),
}


class JobsSection(TokenLogin):
    """Where the list of jobs comes from. Only `slurmrestd` and `slurm-web` use a login."""

    source: Annotated[str, choice(*JOB_SOURCES)] = "slurm"
    """How to ask the scheduler."""
    path: File | None = None
    """For `file`: the saved listing."""
    url: Url = ""
    """For `slurmrestd` and `slurm-web`: the server, with any base path."""
    cluster: Text = ""
    """For `slurm-web`: its name for the cluster."""
    gpu_resource: Text = "gpu"
    """For `gridengine` and `file`: the Grid Engine complex that counts GPUs."""
    threads_per_core: Annotated[int, whole(1, 16)] = 1
    """Used where the listing does not give it. `cpu.util` counts physical cores."""
    cpus_per_node: Annotated[int, whole(1)] = 0
    """A node's logical CPUs, for node-wide percentages. If set, it wins over what Slurm says,
    so set it only where all nodes are alike. Default: the scheduler's count.
    """
    notify_socket: File | None = None
    """For `notify: job` on Slurm: the socket of a
    [helper](../guide/channels.md#the-jobs-own-output) that runs as Slurm's own user. Default:
    alerter runs `scontrol notify` itself.
    """

    @property
    def can_notify(self) -> bool:
        """Whether a line can be written to a job's output."""
        return self.source in LOCAL_SLURM or self.notify_socket is not None

    @model_validator(mode="after")
    def _check_keys_of_source(self) -> Self:
        for key, sources in _ONLY_FOR.items():
            if key in self.model_fields_set and self.source not in sources:
                raise Misplaced(f'"{key}" needs "source: {" or ".join(sources)}"', key)
        if self.source == "file" and not self.path:
            raise Misplaced('source "file" needs "path", a saved reply of squeue --json', "source")
        scheme = self.url.partition(":")[0].lower()
        place = "url" if self.url else "source"
        if self.source == "slurmrestd" and scheme not in ("http", "https", "unix"):
            example = "http://localhost:6820 or unix:///run/slurmrestd.socket"
            raise Misplaced(f'slurmrestd needs a "url" like {example}', place)
        if self.source == "slurm-web" and scheme not in ("http", "https"):
            example = "http://localhost:5011"
            raise Misplaced(f'Slurm-web needs its gateway\'s "url", like {example}', place)
        if self.source == "slurm-web" and not self.cluster:
            raise Misplaced('Slurm-web needs "cluster": its own name for this one', "source")
        return self
