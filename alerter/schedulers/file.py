"""A saved reply of the scheduler, read anew each cycle."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import chain

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.gridengine import qstat, qstatjobs
from alerter.schedulers.slurm import sacct_json
from alerter.schedulers.slurm.listing import Reader
from alerter.schedulers.slurm.stream import PIECE


class FileSource:
    def __init__(self, section: JobsSection) -> None:
        assert section.path
        self.section, self.path = section, section.path
        self._reader = Reader(section)
        self._qstat_reader = qstatjobs.Reader(section, None)

    def listing(self, now: float) -> list[Job]:
        try:
            pieces = self._pieces()
            if not (first := next(pieces, b"")):
                raise Failure("an empty file is not a whole listing")
            if first.removeprefix(BOM_UTF8).lstrip().startswith(b"<"):
                saved = min(self.path.stat().st_mtime, now)
                return self._qstat_reader.read(qstat.parse(chain([first], pieces)), {}, saved)
            if re.search(rb'"allocation_nodes"\s*:', first[:20_000]):
                return sacct_json.read(chain([first], pieces), self.section)
            return self._reader.read(chain([first], pieces))
        except OSError as error:
            raise Failure(f"cannot read the jobs in {self.path}: {error.strerror}") from None
        except Failure as failure:
            raise Failure(f"{self.path}: {failure}") from None

    def _pieces(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while piece := file.read(PIECE):
                yield piece

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        return []

    def cancel(self, job: Job) -> None:
        raise Failure("a saved listing cannot show that this is still the same run")
