"""One job's page: its plots, its verdicts, and what has happened to it."""

from typing import Any
from urllib.parse import quote

from flask import Response

from alerter.core.memory import Event
from alerter.store import history
from alerter.web import plot
from alerter.web.series import PERIODS, Course, course_of
from alerter.web.subject import find
from alerter.web.table import chosen, page_of
from alerter.web.verdicts import verdicts_of
from alerter.web.visit import Visit

_PLOTS_ON_A_PAGE = 40


def go_to(visit: Visit) -> Response:
    """Where the form that asks for a job's id leads."""
    name = visit.query.get("id", "").strip()
    return Response(status=303, headers={"Location": (name and f"jobs/{quote(name, '')}") or "./"})


def job_page(visit: Visit, name: str) -> dict[str, Any]:
    snapshot, viewer = visit.snapshot, visit.viewer
    with visit.state() as state:
        subject = find(snapshot, state, viewer, name)
        job, ended = subject.job, subject.position is None
        period = chosen(visit.query, "period", PERIODS, "job" if ended else "24h")
        verdicts, course = verdicts_of(subject, viewer), course_of(subject, PERIODS[period])
        summary = subject.summary
        events = history.events_of(state, summary) if summary else state.events(job.key)
    rulings = [it for it in verdicts.rulings if viewer.admin or not it.rule.shadow]
    events = [it for it in events if viewer.admin or not _in_shadow(it, visit)]
    measures = [m for it in rulings if not it.rule.shadow for m in it.rule.when.measures()]
    each_node = max(len(course.series) // max(len(job.nodes), 1), 1)
    page = page_of(job.nodes, visit.query, max(_PLOTS_ON_A_PAGE // each_node, 1))
    shown = [series for series in course.series if series.node in page.items]
    failure = course.failure or verdicts.failure
    return {
        "job": viewer.shown(job),
        "ended": ended,
        "summary": summary,
        "elapsed": job.elapsed(subject.end),
        "rulings": rulings,
        "verdict": next((it.verdict for it in rulings if not it.rule.shadow), ""),
        "otherwise": verdicts.otherwise,
        "advice": verdicts.advice,
        "failure": failure and viewer.of_failure(failure, "The metric store"),
        "period": period,
        "course": course,
        "page": page,
        "plots": plot.plots(shown, job, measures),
        "ticks": plot.ticks(course, snapshot.config.timezone) if shown else [],
        "marks": _marks(events, course) if shown else [],
        "events": events,
    }


def _in_shadow(event: Event, visit: Visit) -> bool:
    """A shadow rule is the control group, which its jobs' owners must not hear of."""
    rule = visit.snapshot.config.policy.rules.get(event.rule)
    return event.what == "shadow" or bool(rule and rule.shadow)


def _marks(events: list[Event], course: Course) -> list[tuple[float, str, float]]:
    """A mail of the last minutes is newer than the data, and is marked at the edge."""
    found = {(it.at, it.what) for it in events if it.what in ("mailed", "cancelled")}
    return [(plot.across(at, course), what, at) for at, what in sorted(found) if at >= course.start]
