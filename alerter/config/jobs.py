"""The `jobs:` section."""

from typing import Annotated, Self

from pydantic import model_validator

from alerter.config.fields import File, Misplaced, Text, TokenLogin, Url, choice, whole

# Each has a class in schedulers/registry.py.
JOB_SOURCES = ("slurm", "pyslurm", "slurmrestd", "slurm-web", "gridengine", "file", "demo")
LOCAL_SLURM = ("slurm", "pyslurm")  # with these, Slurm's commands are at hand
_ONLY_FOR = {
    "path": ("file",),
    "url": ("slurmrestd", "slurm-web"),
    "cluster": ("slurm-web",),
    "gpu_resource": ("gridengine", "file"),
}


class JobsSection(TokenLogin):
    source: Annotated[str, choice(*JOB_SOURCES)] = "slurm"
    path: File | None = None
    url: Url = ""
    cluster: Text = ""
    gpu_resource: Text = "gpu"
    threads_per_core: Annotated[int, whole(1, 16)] = 1
    cpus_per_node: Annotated[int, whole(1)] = 0

    @model_validator(mode="after")
    def _complete(self) -> Self:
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
