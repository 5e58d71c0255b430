"""The JSON routes. Their fields are public."""

from functools import lru_cache

from msgspec import json
from werkzeug.exceptions import BadGateway

from alerter.core.json_fields import iso, job_json, jobs_with_use_json, known
from alerter.web.access import Viewer
from alerter.web.joblist.page import visible
from alerter.web.page_job import find
from alerter.web.published import PublishedCycle
from alerter.web.series import PERIODS, use_over_time
from alerter.web.table import chosen
from alerter.web.visit import Visit

_UNITS = {"cpu.cores": "cores", "mem.used": "bytes", "gpu.util": "%", "gpu.mem": "bytes"}


def jobs(visit: Visit) -> bytes:
    """The running jobs that the viewer may see."""
    cycle, viewer = visit.cycle, visit.viewer
    if "jobs" in cycle.failures:
        # A client would take the last good listing for the present one.
        raise BadGateway(viewer.of_failure(cycle.failures["jobs"], "The scheduler"))
    return _everything(cycle, viewer.sees_names) if viewer.admin else _listed(cycle, viewer)


@lru_cache(maxsize=1)
def _everything(cycle: PublishedCycle, names: bool) -> bytes:
    """All jobs. The reply is large, so it is made once for each cycle."""
    return _listed(cycle, Viewer(admin=True, sees_names=names))


def _listed(cycle: PublishedCycle, viewer: Viewer) -> bytes:
    positions = visible(cycle, viewer).nonzero()[0].tolist()
    shown = {position: viewer.shown(cycle.jobs[position]) for position in positions}
    return json.encode({"jobs": jobs_with_use_json(shown, cycle.use, cycle.config.timezone)})


def metrics(visit: Visit, name: str) -> bytes:
    """One job's series, for all its nodes."""
    period, zone = chosen(visit.query, "period", PERIODS, "1h"), visit.cycle.config.timezone
    with visit.state() as state:
        page_job = find(visit.cycle, state, visit.viewer, name)
        use = use_over_time(page_job, PERIODS[period])
    if use.failure:
        raise BadGateway(visit.viewer.of_failure(use.failure, "The metric store"))
    series = [
        {
            "metric": each.metric.name,
            "unit": _UNITS[each.metric.name],
            "node": each.node.name,
            "gpu": each.gpu and each.gpu.index,
            "values": list(map(known, each.values.tolist())),
        }
        for each in use.series
    ]
    return json.encode(
        {
            "job": job_json(visit.viewer.shown(page_job.job), zone),
            "start": iso(use.start, zone),
            "end": iso(use.end, zone),
            "step": use.step,
            "series": series,
            "silent_nodes": use.silent,
        }
    )
