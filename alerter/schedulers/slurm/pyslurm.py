"""Slurm through pyslurm. It holds the GIL and can end its process, so it gets one of its own."""

import sys

from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.slurm.programs import output
from alerter.schedulers.slurm.source import SlurmSource


class PyslurmSource(SlurmSource):
    """The `JobSource` for `source: pyslurm`. Only the listing differs from `source: slurm`."""

    def _read(self, now: float) -> list[Job]:
        command = [sys.executable, "-P", "-m", "alerter.schedulers.slurm.pyslurm_child"]
        try:
            return self._reader.read(output(command, self.section.timeout, "pyslurm"))
        except Failure as failure:
            raise Failure(f"Slurm: {failure}") from None
