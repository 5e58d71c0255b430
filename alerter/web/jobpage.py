"""One job's page: its plots, its verdicts, and what has happened to it."""

from typing import Any
from urllib.parse import quote

from flask import Response

from alerter.core.memory.events import Event, EventKind
from alerter.state import history
from alerter.web import plot
from alerter.web.page_job import find
from alerter.web.series import PERIODS, UseOverTime, use_over_time
from alerter.web.table import chosen, page_of
from alerter.web.verdicts import verdicts_of
from alerter.web.visit import Visit

_PLOTS_ON_A_PAGE = 40


def go_to(visit: Visit) -> Response:
    """Where the form that asks for a job's id leads."""
    name = visit.query.get("id", "").strip()
    return Response(status=303, headers={"Location": (name and f"jobs/{quote(name, '')}") or "./"})


def job_page(visit: Visit, name: str) -> dict[str, Any]:
    cycle, viewer = visit.cycle, visit.viewer
    with visit.state() as state:
        page_job = find(cycle, state, viewer, name)
        job, ended = page_job.job, page_job.position is None
        period = chosen(visit.query, "period", PERIODS, "job" if ended else "24h")
        verdicts, use = verdicts_of(page_job, viewer), use_over_time(page_job, PERIODS[period])
        ended_job = page_job.ended_job
        events = history.events_of(state, ended_job) if ended_job else state.events(job.key)
    rulings = [it for it in verdicts.rulings if viewer.admin or not it.rule.shadow]
    events = [it for it in events if viewer.admin or not _in_shadow(it, visit)]
    measures = [m for it in rulings if not it.rule.shadow for m in it.rule.when.measures()]
    each_node = max(len(use.series) // max(len(job.nodes), 1), 1)
    page = page_of(job.nodes, visit.query, max(_PLOTS_ON_A_PAGE // each_node, 1))
    shown = [series for series in use.series if series.node in page.items]
    failure = use.failure or verdicts.failure
    return {
        "job": viewer.shown(job),
        "ended": ended,
        "ended_job": ended_job,
        "elapsed": job.elapsed(page_job.end),
        "rulings": rulings,
        "verdict": next((it.verdict for it in rulings if not it.rule.shadow), ""),
        "otherwise": verdicts.otherwise,
        "advice": verdicts.advice,
        "failure": failure and viewer.of_failure(failure, "The metric store"),
        "period": period,
        "use": use,
        "page": page,
        "plots": plot.plots(shown, job, measures),
        "ticks": plot.ticks(use, cycle.config.timezone) if shown else [],
        "notice_lines": _notice_lines(events, use) if shown else [],
        "events": events,
    }


def _in_shadow(event: Event, visit: Visit) -> bool:
    """A shadow rule is the control group, which its jobs' owners must not hear of."""
    rule = visit.cycle.config.policy.rules.get(event.rule)
    return event.what is EventKind.SHADOW or bool(rule and rule.shadow)


def _notice_lines(events: list[Event], use: UseOverTime) -> list[tuple[float, str, float]]:
    """A mail of the last minutes is newer than the data, and is marked at the edge."""
    found = {
        (it.at, it.what) for it in events if it.what in (EventKind.MAILED, EventKind.CANCELLED)
    }
    return [(plot.across(at, use), what, at) for at, what in sorted(found) if at >= use.start]
