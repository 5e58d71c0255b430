"""The jobs that have been read in full, and the file that keeps them for the next process."""

import logging
import zlib
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from alerter import __version__
from alerter.config.jobs import JobsSection
from alerter.core.job import Gpu, Job, Node
from alerter.schedulers.slurm.listing import ListedJob
from alerter.schedulers.slurm.reading import ReadJob
from alerter.schedulers.slurm.squeue.text import FIELDS, Row

log = logging.getLogger(__name__)


class KnownJob(Struct, gc=False, array_like=True):
    """A job as the JSON gave it. It holds for as long as the job's row has this fingerprint."""

    read: ReadJob
    fingerprint: bytes  # empty if the job is to be read again in any case

    @classmethod
    def of(cls, read: ReadJob, row: Row) -> "KnownJob":
        """Pairs a record with the row that was listed just before it."""
        return cls(read, row.fingerprint if row.describes(read.job) else b"")

    def fits(self, row: Row, now: float) -> bool:
        """Whether this row, which was listed at `now` or just after, shows no change."""
        return self.fingerprint == row.fingerprint and not row.shows_new_pause(self.read.job, now)


class Known(Struct):
    """All that one listing leaves to the next."""

    meaning: str  # what else decides how a record is read
    cluster: str = ""  # Slurm's own name for it
    jobs: dict[str, KnownJob] = {}  # by raw id

    @classmethod
    def nothing(cls, section: JobsSection) -> "Known":
        """Returns what a first listing starts from."""
        fields = [kind.__struct_fields__ for kind in (ListedJob, Job, Node, Gpu)]
        settings = section.threads_per_core, section.cpus_per_node
        return cls(repr((__version__, FIELDS, fields, settings)))

    @classmethod
    def load(cls, path: Path, section: JobsSection) -> "Known":
        """Returns what was saved. A file that is missing, damaged or outdated holds nothing."""
        nothing = cls.nothing(section)
        try:
            saved = msgpack.decode(zlib.decompress(path.read_bytes()), type=cls)
        except (OSError, zlib.error, DecodeError):
            return nothing
        return saved if saved.meaning == nothing.meaning else nothing

    def name_cluster(self, name: str) -> None:
        """Notes the name that a reply gives, for the listings that need no reply."""
        self.cluster = name

    def save(self, path: Path) -> None:
        """Writes a new file, which then replaces the old one. zlib adds a checksum."""
        draft = path.with_name(f"{path.name}.new")
        try:
            draft.touch(0o640)  # as the state, since it holds the jobs' names and comments
            draft.write_bytes(zlib.compress(msgpack.encode(self), 1))
            draft.replace(path)
        except OSError as error:
            log.warning("cannot save the list of jobs in %s: %s", path, error.strerror)
            if draft.is_file():
                draft.unlink()
