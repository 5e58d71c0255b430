"""Use and waste over a period, and the rules' effect. `alerter report` and the web site show it.

    with State(config.state, config.cluster) as state:
        found = report([state], since, until)
    for user, totals in found.ranked("user")[:10]:
        totals.jobs, totals.gpu.held, totals.gpu.idle, totals.gpu.unmeasured, totals.gpu.util
    found.as_json()  # the JSON form

Only jobs that have ended count, each for the part of its run that lies in the period.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from alerter.core.totals import Totals
from alerter.history.effect import Effect, add_effects
from alerter.state import sums
from alerter.state.state import State

GROUPS = ("user", "account", "partition", "cluster")
RESOURCES = {"cpu": "cpu_hours", "gpu": "gpu_hours", "mem": "mem_gb_hours"}
FOR_EVER = 2**40


@dataclass(frozen=True)
class Report:
    """The totals of a period, also by group, and the effect of each rule."""

    total: Totals
    groups: dict[str, dict[str, Totals]]  # by one of GROUPS, then by name
    effects: list[Effect]

    def ranked(self, group: str, resource: str = "") -> list[tuple[str, Totals]]:
        """Sorts a group by idle hours of that resource, or else of GPUs and then of CPUs."""
        order = [resource] if resource else ["gpu", "cpu"]

        def waste(entry: tuple[str, Totals]) -> tuple[list[float], str]:
            hours = [getattr(entry[1], name) for name in order]
            return [-each.idle for each in hours] + [-each.held for each in hours], entry[0]

        return sorted(self.groups[group].items(), key=waste)

    def as_json(self, top: int | None = None) -> dict[str, Any]:
        """Returns the report as `report --json` prints it. These fields are public."""
        groups = {
            f"{group}s": [{group: name} | fields(each) for name, each in self.ranked(group)[:top]]
            for group in self.groups
        }
        rules = list(map(effect_fields, self.effects))
        return {"total": fields(self.total), **groups, "rules": rules}


def fields(totals: Totals) -> dict[str, float | None]:
    """Returns the public fields. Used and idle hours are None where nothing was measured."""
    found: dict[str, float | None] = {"jobs": totals.jobs}
    for resource, name in RESOURCES.items():
        hours = getattr(totals, resource)
        found[name] = round(hours.held, 6)
        found[f"used_{name}"] = round(hours.used, 6) if hours.measured else None
        found[f"idle_{name}"] = round(hours.idle, 6) if hours.measured else None
        found[f"unmeasured_{name}"] = round(hours.unmeasured, 6)
    return found


def effect_fields(effect: Effect) -> dict[str, Any]:
    """Returns the public fields of one rule's effect."""
    items = asdict(effect).items()
    return {name: round(it, 6) if isinstance(it, float) else it for name, it in items}


def report(
    states: Iterable[State],
    since: float = 0,
    until: float = FOR_EVER,
    by: Sequence[str] = GROUPS,
) -> Report:
    """Adds up the period's jobs in these states. Asking for fewer groups is quicker."""
    total = Totals()
    groups: dict[str, dict[str, Totals]] = {group: defaultdict(Totals) for group in by}
    effects: dict[tuple[str, bool], Effect] = {}
    for state in states:
        for names, totals in sums.totals(state, since, until, by):
            total.add(totals)
            for group, name in zip(by, names, strict=True):
                unnamed = group == "cluster" and not name
                groups[group][str(state.path) if unnamed else name].add(totals)
        add_effects(effects, state, since, until)
    named = {group: dict(totals) for group, totals in groups.items()}
    return Report(total, named, [effects[key] for key in sorted(effects)])
