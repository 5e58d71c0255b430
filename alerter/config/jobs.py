"""The `jobs:` section."""

from typing import Annotated, Self

from pydantic import model_validator

from alerter.config.fields import File, Misplaced, TokenLogin, choice, whole

# Each source's module has a class `Source`, made from this section.
JOB_SOURCES = {
    "slurm": "alerter.jobs.slurm",
    "pyslurm": "alerter.jobs.pyslurm",
    "file": "alerter.jobs.file",
    "demo": "alerter.demo.jobs",
}


class JobsSection(TokenLogin):
    source: Annotated[str, choice(*JOB_SOURCES)] = "slurm"
    path: File | None = None
    threads_per_core: Annotated[int, whole(1, 16)] = 1
    cpus_per_node: Annotated[int, whole(1)] = 0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.source == "file" and not self.path:
            raise Misplaced('source "file" needs "path", a saved reply of squeue --json', "source")
        if self.source != "file" and self.path:
            raise Misplaced('"path" needs "source: file"', "path")
        return self
