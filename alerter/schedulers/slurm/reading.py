"""What came of reading one reply of Slurm's: its jobs, and what was wrong with it."""

import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.text import plain

log = logging.getLogger(__name__)
MISREAD = (ValueError, LookupError, TypeError, AttributeError, msgspec.DecodeError)


class ReadJob(NamedTuple):
    """A job, the cluster that its record names, and the fields that its record should have had."""

    job: Job
    cluster: str
    missing: tuple[str, ...]


def absent(record: object, names: Iterable[str], prefix: str = "") -> tuple[str, ...]:
    """Returns those of the fields that the record lacks. A field that is null is there."""
    return tuple([prefix + name for name in names if getattr(record, name) is msgspec.UNSET])


def lacks(*names: str) -> ValueError:
    """Returns the error for a record without fields that no job can do without."""
    return ValueError(f"it has no {_quoted(names)}")


class Reading:
    """Collects the outcome of each record, and judges the reply as a whole at its end."""

    def __init__(self) -> None:
        self.read: list[ReadJob] = []
        self._cluster = ""
        self._skipped: list[tuple[str, str]] = []
        self._said: set[object] = set()

    def name_cluster(self, name: str) -> None:
        """Notes Slurm's own name for this cluster, which can come after the jobs."""
        self._cluster = name.lower()

    def skip(self, job_id: Any, error: Exception) -> None:
        """Notes a record that cannot be read."""
        cause = lacks(str(error.args[0])) if isinstance(error, KeyError) else error
        self._skipped.append((plain(str(job_id or "one with no id"), 40), plain(str(cause), 200)))

    def missing_of(self, job: Job) -> tuple[str, ...]:
        """Returns the fields that this job's record lacked."""
        return next((each.missing for each in self.read if each.job.key == job.key), ())

    def finish(self, before: "Reading | None" = None, warn_of_fields: bool = True) -> list[Job]:
        """Returns this cluster's jobs, and logs the faults that the reading before did not have.

        Raises Failure if records were skipped and no job is left: that is no empty cluster.
        """
        listed, here = self.read, self._cluster
        if here:
            self.read = [each for each in listed if each.cluster in (here, "")]
        if self._skipped and not self.read:
            raise Failure(f"no job in the listing can be read: {self._skipped[0][1]}")
        said = before._said if before else set()
        missing = {name for each in self.read for name in each.missing}
        self._said = {*self._skipped, *missing}
        if fresh := [each for each in self._skipped if each not in said]:
            log.warning("skipping %d unreadable job(s), such as %s: %s", len(fresh), *fresh[0])
        if warn_of_fields and missing - said:
            ids = [each.job.id for each in self.read if each.missing]
            text = "Slurm lists %d job(s), such as %s, without %s. They may be judged wrongly"
            log.warning(text, len(ids), ids[0], _quoted(sorted(missing)))
        if listed and not self.read:
            self._said.add(elsewhere := ("cluster", here))
            if elsewhere not in said:
                text = 'Slurm lists no job of this cluster, "%s", but only of others, such as "%s"'
                log.warning(text, plain(here, 40), plain(listed[0].cluster, 40))
        return [each.job for each in self.read]


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
