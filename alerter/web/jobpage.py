"""One job's page: its diagnosis, its plots, its verdicts, and what has happened to it."""

from typing import Any
from urllib.parse import quote

import numpy as np
from flask import Response
from msgspec.structs import replace

from alerter.core.job import Node
from alerter.core.memory.events import Event, EventKind
from alerter.core.metric import CONTEXT, METRICS
from alerter.preview.one_job import recorded_events
from alerter.state import history
from alerter.web import plot
from alerter.web.joblist.told import notices_of
from alerter.web.page_job import PageJob, find_tasks
from alerter.web.series import PERIODS, UseOverTime, use_over_time
from alerter.web.table import chosen, page_of
from alerter.web.verdicts import verdicts_of
from alerter.web.visit import Visit

_PLOTS_ON_A_PAGE = 40


def go_to(visit: Visit) -> Response:
    """Redirects the form that asks for a job's id to that job's page."""
    name = visit.query.get("id", "").strip()
    return Response(status=303, headers={"Location": (name and f"jobs/{quote(name, '')}") or "./"})


def job_page(visit: Visit, name: str) -> dict[str, Any]:
    """The variables of a job's page. Only the nodes that it shows are fetched for the plots."""
    cycle, viewer, zone = visit.cycle, visit.viewer, visit.cycle.config.timezone
    with visit.state() as state:
        page_job, *other_tasks = find_tasks(cycle, state, viewer, name)
        job, ended = page_job.job, page_job.position is None
        period = chosen(visit.query, "period", PERIODS, "job" if ended else "24h")
        verdicts = verdicts_of(page_job, viewer)
        marks = plot.marks_of(verdicts.evidence)
        page = page_of(_nodes_in_order(page_job, marks), visit.query, _nodes_on_a_page(page_job))
        use = use_over_time(page_job.on_nodes(page.items), PERIODS[period])
        events = recorded_events(state, page_job.ended_job or job)
        totals = page_job.ended_job or (history.run_of(state, job.key) if ended else None)
    rulings = verdicts.rulings
    by_shadow_rule = bool(rulings) and rulings[0].rule.shadow
    leading = [it for it in rulings if by_shadow_rule or not it.rule.shadow]
    events = _shown_events(events, visit)
    measures = [measure for it in leading for measure in it.rule.when.measures()]
    failure = use.failure or verdicts.failure
    # The store may have dropped an ended job's samples. Then no node is to blame for the gap.
    no_samples = ended and bool(use.series) and not use.has_samples
    plots = [] if no_samples else plot.plots(use, job, measures, marks)
    return {
        "job": viewer.shown(job),
        "asked": name,
        "other_tasks": [it.job.label for it in other_tasks],
        "ended": ended,
        "only_totals": page_job.ended_job is not None,
        "totals": totals,
        "elapsed": job.elapsed(page_job.end),
        "rulings": rulings,
        "leading": leading,
        "verdict": rulings[0].verdict if rulings else "",
        "by_shadow_rule": by_shadow_rule,
        "otherwise": verdicts.otherwise,
        "advice": verdicts.advice,
        "failure": failure and viewer.of_failure(failure, "The metric store"),
        "period": period,
        "use": use,
        "no_samples": no_samples,
        "page": page,
        "plots": plots,
        "ticks": plot.ticks(use, zone) if plots else [],
        "readout_times": plot.readout_times(use, zone) if plots else [],
        "notice_lines": _notice_lines(events, use) if plots else [],
        "events": events,
        "told_with_array": _told_with_array(page_job),
    }


def _nodes_in_order(page_job: PageJob, marks: plot.Marks) -> list[Node]:
    """Nodes with an idle or low part come first, then those with no data in the last cycle."""
    cycle, nodes = page_job.cycle, page_job.job.nodes
    marked = {name: rank for rank, name in enumerate(dict.fromkeys(it.node for _, it in marks))}
    silent: set[str] = set()
    if page_job.position is not None:
        rows = cycle.rows["node"][page_job.position]
        latest = [it[rows] for name, it in cycle.use_by_row.items() if METRICS[name].per == "node"]
        silent = {nodes[place].name for place in np.flatnonzero(np.isnan(latest).all(axis=0))}
    return sorted(nodes, key=lambda it: (marked.get(it.name, len(marked)), it.name not in silent))


def _nodes_on_a_page(page_job: PageJob) -> int:
    gpus = max((len(node.gpus) for node in page_job.job.nodes), default=0)
    plotted = page_job.cycle.collected & CONTEXT.keys()
    on_each_node = sum(gpus if METRICS[name].per == "gpu" else 1 for name in plotted)
    return max(_PLOTS_ON_A_PAGE // max(on_each_node, 1), 1)


def _told_with_array(page_job: PageJob) -> float | None:
    """When the owner was mailed about other tasks of the array, if that stands for this one."""
    if page_job.position is None or not page_job.job.array:
        return None
    telling = notices_of(page_job.cycle).by_position.get(page_job.position)
    return telling.at if telling and telling.with_array else None


def _shown_events(events: list[Event], visit: Visit) -> list[Event]:
    """The events, without what this viewer may not read."""
    if visit.viewer.sees_all:
        return events
    # A digest's reason has totals of a user or an account, and so of jobs other than this one.
    shown = (
        replace(it, detail="", reason="" if it.what is EventKind.DIGEST else it.reason)
        for it in events
        if visit.viewer.admin or not _in_shadow(it, visit)
    )
    return list(dict.fromkeys(shown))


def _in_shadow(event: Event, visit: Visit) -> bool:
    """Whether the event is a shadow rule's. Owners must not hear of those: they are the control."""
    if event.what is EventKind.DIGEST:  # A shadow digest records no event.
        return False
    rule = visit.cycle.config.policy.rules.get(event.rule)
    return event.what is EventKind.SHADOW or bool(rule and rule.shadow)


def _notice_lines(events: list[Event], use: UseOverTime) -> list[tuple[float, str, float]]:
    """The place, kind and time of each mail and cancel. One newer than the data is on the edge."""
    found = {
        (it.at, it.what) for it in events if it.what in (EventKind.MAILED, EventKind.CANCELLED)
    }
    return [(plot.across(at, use), what, at) for at, what in sorted(found) if at >= use.start]
