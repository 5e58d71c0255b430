"""Which presets fit a store's data? Each is tried, so a new preset needs no code here."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from alerter.config.fields import TokenLogin
from alerter.config.metrics import PRESETS, MetricsSection, preset
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.metric import CONTEXT
from alerter.core.units import DAY
from alerter.setup.catalogue import databases
from alerter.setup.settings import Settings, duration, valid
from alerter.setup.survey import MAIN, STOPPED, Survey, survey


@dataclass(frozen=True, eq=False)
class Fit:
    settings: Settings
    survey: Survey

    def __str__(self) -> str:
        return f"preset {self.survey.section.preset} in {self.survey.section.name}"

    @property
    def offers(self) -> set[tuple[str, bool]]:
        """Its main metrics, and once more those that it ties to jobs."""
        series_queries = (each.series_query for each in self.survey.samples_of(*CONTEXT))
        return {
            (it.metric, tied)
            for it in series_queries
            for tied in {False, it.layout.job is not None}
        }

    def within(self, cluster: str) -> "Fit":
        """With only that cluster's data."""
        update = {"where": self.survey.section.where | {"cluster": cluster}}
        section = self.survey.section.model_copy(update=update)
        return Fit(self.settings | update, survey(section, self.survey.now, DAY))

    def measured(self, jobs: Sequence[Job]) -> Settings:
        """The settings with an interval and a lag. The site's own word stands."""
        found = self.survey
        timing = {"interval": duration(found.interval or found.section.interval)}
        ((_, section),) = valid(MetricsSection, [timing | self.settings])
        # One look cannot see the worst delay, so the preset's lag is the least.
        lag, age = section.lag, max((_age(found, name, jobs) for name in found.heard), default=0)
        if lag + section.interval < age < lag + STOPPED:
            lag = math.ceil(1.5 * age / section.interval) * section.interval
        timing["lag"] = duration(lag)
        return self.settings | timing | self.settings


def _age(found: Survey, metric: str, jobs: Sequence[Job]) -> float:
    """Of the busy nodes' latest samples, without the few that may be down."""
    heard = found.nodes(metric)
    if ages := [found.now - heard[node] for node in found.due(metric, jobs) & heard.keys()]:
        return float(np.percentile(ages, 80, method="lower"))
    return 0 if found.names_jobs(metric) else found.age(metric)


def access(section: MetricsSection) -> Settings:
    """What it takes to reach a store, without what is looked for there."""
    login = {key: getattr(section, key) for key in TokenLogin.model_fields}
    login |= {"timeout": duration(section.timeout), "url": section.url}
    extras = {"headers": section.headers, "params": section.params}
    settings = {key: str(value) for key, value in login.items() if value} | extras
    return {key: value for key, value in settings.items() if value}


def attempts(settings: Settings) -> Iterator[Settings]:
    for name in PRESETS:
        if (source := preset(name)["source"]) != "demo":
            placeholder = {"database": "?"} if source == "influx" else {}
            yield {"source": source, "url": "", **placeholder, "preset": name} | settings


def recognise(settings: Settings, now: float, reach: float) -> list[Fit]:
    """Raises Failure if no store answers. Data as old as `reach` counts where there is no other."""
    candidates: dict[str, dict[str, tuple[Settings, MetricsSection]]] = {}
    for entry, section in valid(MetricsSection, attempts(settings)):
        candidates.setdefault(section.source, {})[section.preset] = entry, section
    failures: dict[str, str] = {}
    for source, presets in candidates.items():
        entries = list(presets.values())
        try:
            if tried := list(_in_each_database(entries)):
                return _fits(tried, now, 0) or _fits(tried, now, reach)
        except Failure as failure:
            failures[source] = entries[0][1].without_secrets(str(failure))
    if len(failures) < len(candidates):
        return []
    if len(set(failures.values())) == 1:
        raise Failure(failures.popitem()[1])
    raise Failure("; ".join(f"as {source}, {why}" for source, why in failures.items()))


def _fits(tried: list[tuple[Settings, MetricsSection]], now: float, reach: float) -> list[Fit]:
    # Most presets do not fit, and the main metrics are enough to tell. A nameless node is none.
    scouted = ((entry, survey(section, now, reach, MAIN)) for entry, section in tried)
    return [
        Fit(entry, survey(found.section, now, max(reach, STOPPED)))
        for entry, found in scouted
        if any(found.nodes())
    ]


def _in_each_database(
    tried: list[tuple[Settings, MetricsSection]],
) -> Iterator[tuple[Settings, MetricsSection]]:
    if tried[0][1].database != "?":
        yield from tried
        return
    for name in databases(tried[0][1]):
        update = {"database": name}
        yield from ((entry | update, each.model_copy(update=update)) for entry, each in tried)


def choose(fits: Iterable[Fit], jobs: Sequence[Job]) -> list[Fit]:
    """The best, and each further one that adds a metric, or ties one to jobs."""

    def knows_our_nodes(found: Survey) -> bool:
        return any(found.due(name, jobs) & found.nodes(name).keys() for name in found.heard)

    def merit(fit: Fit) -> tuple[bool, bool, int, float]:
        found = fit.survey
        return not found.stopped, knows_our_nodes(found), len(fit.offers), -found.age()

    chosen: list[Fit] = []
    for fit in sorted(fits, key=merit, reverse=True):
        adds = fit.offers.difference(*(each.offers for each in chosen))
        # The same collector in a second place, and with other nodes, is another cluster's.
        again = any(each.settings["preset"] == fit.settings["preset"] for each in chosen)
        if not chosen or (adds and (not again or knows_our_nodes(fit.survey))):
            chosen.append(fit)
    return chosen
