"""The causes that mailed notices named, from the log."""

from collections.abc import Iterator

from alerter.core.digests.history import NamedCause
from alerter.core.memory.diagnosis import Cause
from alerter.core.memory.events import EventKind
from alerter.state.state import State

_SQL = (
    "SELECT at, job, json_extract(entry, '$.evidence.diagnosis.cause') AS cause FROM log "
    "WHERE cluster=? AND at >= ? AND at < ? AND what=? AND cause IS NOT NULL"
)


def named_causes(state: State, since: float, until: float) -> Iterator[NamedCause]:
    """Yields the cause of each notice that was mailed in that period and had one."""
    for span in state.pieces("log", "at", since, until):
        for at, job, cause in state.select(_SQL, *span, EventKind.MAILED):
            yield NamedCause(at, job, Cause(cause))
