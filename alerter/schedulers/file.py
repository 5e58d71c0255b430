"""A saved listing of any scheduler, read anew each cycle."""

from collections.abc import Iterable, Iterator

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.scheduler import Scheduler
from alerter.schedulers.source import JobSource

_PIECE = 2**18  # bytes


class FileSource(JobSource):
    """The `JobSource` for `source: file`. The file's first bytes tell whose listing it is."""

    def __init__(self, section: JobsSection, schedulers: Iterable[Scheduler]) -> None:
        assert section.path
        self.path = section.path
        self._readers = [reader for each in schedulers if (reader := each.saved_listing(section))]

    def listing(self, now: float) -> list[Job]:
        try:
            pieces = self._pieces()
            if not (first := next(pieces, b"")):
                raise Failure("an empty file is not a whole listing")
            # If no reader recognises the file, the first one tries, and says what is wrong.
            reader = next((it for it in self._readers if it.recognises(first)), self._readers[0])
            return reader.read(first, pieces, min(self.path.stat().st_mtime, now))
        except OSError as error:
            raise Failure(f"cannot read the jobs in {self.path}: {error.strerror}") from None
        except Failure as failure:
            raise Failure(f"{self.path}: {failure}") from None

    def _pieces(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while piece := file.read(_PIECE):
                yield piece

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        return []

    def cancel(self, job: Job) -> None:
        raise Failure("a saved listing cannot show that this is still the same run")
