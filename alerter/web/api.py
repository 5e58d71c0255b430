"""The JSON routes. Their fields are public."""

from functools import lru_cache

from msgspec import json
from werkzeug.exceptions import BadGateway

from alerter.core.records import iso, job_record, known, listed_records
from alerter.web.access import Viewer
from alerter.web.joblist import visible
from alerter.web.series import PERIODS, course_of
from alerter.web.snapshot import Snapshot
from alerter.web.subject import find
from alerter.web.table import chosen
from alerter.web.visit import Visit

_UNITS = {"cpu.cores": "cores", "mem.used": "bytes", "gpu.util": "%", "gpu.mem": "bytes"}


def jobs(visit: Visit) -> bytes:
    snapshot, viewer = visit.snapshot, visit.viewer
    if "jobs" in snapshot.failures:
        # The last listing would pass for the present one.
        raise BadGateway(viewer.of_failure(snapshot.failures["jobs"], "The scheduler"))
    return _everything(snapshot, viewer.sees_names) if viewer.admin else _listed(snapshot, viewer)


@lru_cache(maxsize=1)
def _everything(snapshot: Snapshot, names: bool) -> bytes:
    return _listed(snapshot, Viewer(admin=True, sees_names=names))


def _listed(snapshot: Snapshot, viewer: Viewer) -> bytes:
    positions = visible(snapshot, viewer).nonzero()[0].tolist()
    shown = {position: viewer.shown(snapshot.jobs[position]) for position in positions}
    return json.encode({"jobs": listed_records(shown, snapshot.use, snapshot.config.timezone)})


def metrics(visit: Visit, name: str) -> bytes:
    period, zone = chosen(visit.query, "period", PERIODS, "1h"), visit.snapshot.config.timezone
    with visit.state() as state:
        subject = find(visit.snapshot, state, visit.viewer, name)
        course = course_of(subject, PERIODS[period])
    if course.failure:
        raise BadGateway(visit.viewer.of_failure(course.failure, "The metric store"))
    series = [
        {
            "metric": each.metric.name,
            "unit": _UNITS[each.metric.name],
            "node": each.node.name,
            "gpu": each.gpu and each.gpu.index,
            "values": list(map(known, each.values.tolist())),
        }
        for each in course.series
    ]
    return json.encode(
        {
            "job": job_record(visit.viewer.shown(subject.job), zone),
            "start": iso(course.start, zone),
            "end": iso(course.end, zone),
            "step": course.step,
            "series": series,
            "silent_nodes": course.silent,
        }
    )
