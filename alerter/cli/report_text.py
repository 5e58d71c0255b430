"""A report as tables and bars in the terminal."""

import textwrap
from collections.abc import Sequence

from alerter.cli.output import say, table
from alerter.core.policy import titled
from alerter.core.prices import Prices
from alerter.core.totals import ResourceHours, Totals
from alerter.core.units import number
from alerter.history import wording
from alerter.history.causes import HOW_COUNTED, CauseTotals
from alerter.history.effect import shown_outcomes
from alerter.history.report import Report
from alerter.history.trend import TrendRow

_BAR = 24
_WIDTH = 96
_TITLES = {"gpu": "GPU-hours", "cpu": "CPU-hours", "mem": "Memory, in GB-hours"}
_LEGEND = "█ used  ░ idle  · unmeasured"


def show_groups(found: Report, by: str, top: int, prices: Prices | None) -> None:
    """Prints a table for each resource, with those that waste most first."""
    for resource, title in _TITLES.items():
        ranked = [it for it in found.ranked(by, resource) if getattr(it[1], resource).held]
        if not ranked:
            continue
        columns = wording.Columns(resource, found.total, prices)
        most = max(getattr(totals, resource).held for _, totals in ranked[:top])
        rows = [
            [name or "-", *columns.cells(totals, "-"), _bar(getattr(totals, resource), most)]
            for name, totals in ranked[:top]
        ]
        if rest := ranked[top:]:
            others = Totals()
            for _, totals in rest:
                others.add(totals)
            rows.append([f"({len(rest):,} more)", *columns.cells(others, "-"), ""])
        rows.append(["(all)", *columns.cells(found.total, "-"), ""])
        say("", title)
        table([by.upper(), *_header(columns), _LEGEND], rows, "  ")


def show_trend(found: Report, prices: Prices | None) -> None:
    """Prints a table for each resource, with a row for each day, week or month."""
    for resource, title in _TITLES.items():
        if not getattr(found.total, resource).held:
            continue
        columns = wording.Columns(resource, found.total, prices)
        most = max(getattr(row.totals, resource).held for row in found.trend)
        rows = [
            [
                wording.period_name(row.period, found.unit) + ("*" if row.partial else ""),
                *columns.cells(row.totals, "-"),
                _bar(getattr(row.totals, resource), most).ljust(_BAR) + _mark(row),
            ]
            for row in found.trend
        ]
        rows.append(["(all)", *columns.cells(found.total, "-"), ""])
        say("", title)
        table([found.unit.upper(), *_header(columns), _LEGEND], rows, "  ")
    if found.total.jobs and any(row.partial for row in found.trend):
        say(f"* Only a part of that {found.unit} counts.")


def _header(columns: wording.Columns) -> list[str]:
    return [f">{label.upper()}" for label in columns.labels]


def _mark(row: TrendRow) -> str:
    return f"  ◀ {', '.join(row.went_live)} went live" if row.went_live else ""


def _bar(hours: ResourceHours, most: float) -> str:
    edges = hours.measured - hours.idle, hours.measured, hours.held
    busy, measured, held = (round(_BAR * edge / most) for edge in edges)
    return "█" * busy + "░" * (measured - busy) + "·" * (held - measured)


def show_cost(total: Totals, prices: Prices | None) -> None:
    """Prints the cost and the energy of the whole period, where there are any."""
    if sentences := wording.cost_and_energy(total, prices):
        say()
        _say_wrapped(" ".join(sentences))


def show_causes(causes: Sequence[CauseTotals]) -> None:
    """Prints the jobs and idle hours of each cause, if there is any."""
    if causes:
        say("", "Why the jobs that rules wrote about were low")
        rows = (
            [it.cause, it.jobs, number(it.idle_gpu_hours), number(it.idle_cpu_hours)]
            for it in causes
        )
        table(["CAUSE", ">JOBS", ">IDLE GPU-H", ">IDLE CPU-H"], rows, "  ")
        _say_wrapped(HOW_COUNTED)


def show_effects(found: Report) -> None:
    """Prints each rule's outcomes and what was freed, if a rule wrote about any job."""
    if not (effects := found.effects):
        return
    outcomes = shown_outcomes(effects)
    header = ["RULE", ">JOBS", *(">" + name.upper().replace("_", " ") for name in outcomes)]
    say("", "What became of the jobs that each rule wrote about")
    table(
        [*header, ">FREED GPU-H", ">FREED CPU-H"],
        (
            [
                titled(it.rule, it.shadow),
                it.jobs,
                *(getattr(it, name) for name in outcomes),
                "-" if it.shadow else f"≤ {number(it.freed_gpu_hours_at_most)}",
                "-" if it.shadow else f"≤ {number(it.freed_cpu_hours_at_most)}",
            ]
            for it in effects
        ),
        "  ",
    )
    _say_wrapped(wording.freed(found.freed))
    if any(it.shadow for it in effects):
        say(wording.SHADOW)
    say()
    meanings = ([name.replace("_", " "), meaning] for name, meaning in outcomes.items())
    table(["OUTCOME", "MEANS"], meanings, "  ")


def _say_wrapped(text: str) -> None:
    say(*textwrap.wrap(text, _WIDTH, break_on_hyphens=False))
