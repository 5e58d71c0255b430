"""All that a source said at one moment, and the folder in which such polls are kept."""

import logging
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import DecodeError, Struct, msgpack

from alerter.core.errors import Failure
from alerter.core.roster import Floats, Ints
from alerter.metrics.stores.query import Points, Query, Tags

log = logging.getLogger(__name__)
Readings = Mapping[Tags, Mapping[str, float]]  # by series and field


class Poll(Struct, frozen=True):
    """The values of all series at one moment."""

    millis: int  # since the epoch
    tags: Tags
    fields: tuple[str, ...]
    keys: bytes  # packed, as most polls have those of the one before
    values: bytes  # series by field


def taken(millis: int, tags: Tags, fields: Sequence[str], readings: Readings) -> Poll:
    """Packs these fields of the readings into a poll."""
    keys = sorted(readings)
    table = np.array([[readings[key].get(name, np.nan) for name in fields] for key in keys], "<f8")
    return Poll(millis, tags, tuple(fields), msgpack.encode(keys), table.tobytes())


def points(query: Query, polls: Iterable[Poll]) -> Points:
    """Answers a query from polls that are in the order of time."""
    numbers: dict[Tags, int] = {}
    series: list[Ints] = [np.zeros(0, np.intp)]
    times: list[Floats] = [np.zeros(0)]
    values: list[Floats] = [np.zeros((0, len(query.fields)))]
    keys, own = b"", series[0]
    for poll in polls:
        if poll.keys != keys:
            keys, own = poll.keys, _numbered(query, poll, numbers)
        table = np.frombuffer(poll.values, "<f8").reshape(len(own), len(poll.fields))
        columns = dict(zip(poll.fields, table.T, strict=True))
        lacking = np.full(len(own), np.nan)
        wanted = np.column_stack([columns.get(name, lacking) for name in query.fields])
        found = (own >= 0) & ~np.isnan(wanted).all(axis=1)
        series.append(own[found])
        times.append(np.full(found.sum(), poll.millis / 1000))
        values.append(wanted[found])
    used, renumbered = np.unique(np.concatenate(series), return_inverse=True)
    known = list(numbers)
    kept = [known[number] for number in used.tolist()]
    return Points(kept, renumbered, np.concatenate(times), np.concatenate(values))


def _numbered(query: Query, poll: Poll, numbers: dict[Tags, int]) -> Ints:
    """By series: its number among the query's, or -1 if the query leaves it out."""
    found = []
    for key in msgpack.decode(poll.keys):
        tags = dict(zip(poll.tags, key, strict=True))
        if query.selects(tags):
            found.append(
                numbers.setdefault(tuple(tags.get(t, "") for t in query.tags), len(numbers))
            )
        else:
            found.append(-1)
    return np.array(found, np.intp)


class PollFolder:
    """A file for each poll, so that readers need no lock and damage costs one sample."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def times(self) -> list[int]:
        """Lists the times of the saved polls, in milliseconds."""
        try:
            return [int(file.name) for file in self.path.iterdir() if file.name.isdecimal()]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise Failure(f"cannot read its past in {self.path}: {error.strerror}") from None

    def read(self, millis: int) -> Poll | None:
        """Returns the poll of that time, or None if it is gone or damaged."""
        file = self.path / str(millis)
        try:
            return msgpack.decode(zlib.decompress(file.read_bytes()), type=Poll)
        except FileNotFoundError:
            return None  # the daemon has just removed it
        except OSError as error:
            raise Failure(f"cannot read its past in {self.path}: {error.strerror}") from None
        except (zlib.error, DecodeError):
            log.warning("%s is damaged, so that moment counts as unmeasured", file)
            return None

    def write(self, poll: Poll) -> None:
        """Saves a poll, so that a reader sees all of it or nothing."""
        self.path.mkdir(parents=True, exist_ok=True)
        draft = self.path / "new"
        draft.write_bytes(zlib.compress(msgpack.encode(poll)))
        draft.replace(self.path / str(poll.millis))

    def remove(self, millis: int) -> None:
        """Deletes the poll of that time, if there is one."""
        with suppress(FileNotFoundError):
            (self.path / str(millis)).unlink()
