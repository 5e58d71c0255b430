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
from alerter.setup.survey import MAIN, STOPPED, StoreSurvey, survey


@dataclass(frozen=True, eq=False)
class PresetMatch:
    """A preset for which a store has data: the settings that name both, and that data."""

    settings: Settings
    survey: StoreSurvey

    def __str__(self) -> str:
        return f"preset {self.survey.section.preset} in {self.survey.section.name}"

    @property
    def offers(self) -> set[tuple[str, bool]]:
        """Its main metrics, each with False, and again with True if its samples name jobs."""
        return {
            (raw.series_query.metric, names_job)
            for raw in self.survey.samples_of(*CONTEXT)
            for names_job in {False, raw.layout.job is not None}
        }

    def within(self, cluster: str) -> "PresetMatch":
        """Returns this match with only that cluster's data."""
        update = {"where": self.survey.section.where | {"cluster": cluster}}
        section = self.survey.section.model_copy(update=update)
        return PresetMatch(self.settings | update, survey(section, self.survey.now, DAY))

    def measured(self, jobs: Sequence[Job]) -> Settings:
        """Returns the settings with a measured interval and lag, unless the user gave them."""
        found = self.survey
        timing = {"interval": duration(found.interval or found.section.interval)}
        ((_, section),) = valid(MetricsSection, [timing | self.settings])
        # One survey cannot see the worst delay, so the lag is never put below the preset's.
        lag, age = (
            section.lag,
            max((_age(found, name, jobs) for name in found.by_metric), default=0),
        )
        if lag + section.interval < age < lag + STOPPED:
            lag = math.ceil(1.5 * age / section.interval) * section.interval
        timing["lag"] = duration(lag)
        return self.settings | timing | self.settings


def _age(found: StoreSurvey, metric: str, jobs: Sequence[Job]) -> float:
    """Returns the age of the busy nodes' latest samples, without the few that may be down."""
    last_seen = found.nodes(metric)
    if ages := [found.now - last_seen[node] for node in found.due(metric, jobs) & last_seen.keys()]:
        return float(np.percentile(ages, 80, method="lower"))
    return 0 if found.names_jobs(metric) else found.age(metric)


def access(section: MetricsSection) -> Settings:
    """Returns the settings that reach a store, without those that say what to read there."""
    login = {key: getattr(section, key) for key in TokenLogin.model_fields}
    login |= {"timeout": duration(section.timeout), "url": section.url}
    extras = {"headers": section.headers, "params": section.params}
    settings = {key: str(value) for key, value in login.items() if value} | extras
    return {key: value for key, value in settings.items() if value}


def attempts(settings: Settings) -> Iterator[Settings]:
    """Yields the settings once for each preset, with its source filled in."""
    for name in PRESETS:
        if (source := preset(name)["source"]) != "demo":
            placeholder = {"database": "?"} if source == "influx" else {}
            yield {"source": source, "url": "", **placeholder, "preset": name} | settings


def recognise(settings: Settings, now: float, reach: float) -> list[PresetMatch]:
    """Returns the presets for which the store has data. Raises Failure if no store answers.

    Data as old as `reach` counts if there is none that is recent.
    """
    candidates: dict[str, dict[str, tuple[Settings, MetricsSection]]] = {}
    for entry, section in valid(MetricsSection, attempts(settings)):
        candidates.setdefault(section.source, {})[section.preset] = entry, section
    failures: dict[str, str] = {}
    for source, presets in candidates.items():
        entries = list(presets.values())
        try:
            if tried := list(_in_each_database(entries)):
                return _matches(tried, now, 0) or _matches(tried, now, reach)
        except Failure as failure:
            failures[source] = entries[0][1].without_secrets(str(failure))
    if len(failures) < len(candidates):
        return []
    if len(set(failures.values())) == 1:
        raise Failure(failures.popitem()[1])
    raise Failure("; ".join(f"as {source}, {why}" for source, why in failures.items()))


def _matches(
    tried: list[tuple[Settings, MetricsSection]], now: float, reach: float
) -> list[PresetMatch]:
    # Most presets do not fit, and the main metrics are enough to tell.
    # Samples that name no node do not count.
    scouted = ((entry, survey(section, now, reach, MAIN)) for entry, section in tried)
    return [
        PresetMatch(entry, survey(found.section, now, max(reach, STOPPED)))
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


def choose(matches: Iterable[PresetMatch], jobs: Sequence[Job]) -> list[PresetMatch]:
    """Returns the best match, and each further one that adds a metric or names its jobs."""

    def knows_our_nodes(found: StoreSurvey) -> bool:
        return any(found.due(name, jobs) & found.nodes(name).keys() for name in found.by_metric)

    def merit(match: PresetMatch) -> tuple[bool, bool, int, float]:
        found = match.survey
        return not found.stopped, knows_our_nodes(found), len(match.offers), -found.age()

    chosen: list[PresetMatch] = []
    for match in sorted(matches, key=merit, reverse=True):
        adds = match.offers.difference(*(each.offers for each in chosen))
        # The same collector in a second place, and with other nodes, is another cluster's.
        again = any(each.settings["preset"] == match.settings["preset"] for each in chosen)
        if not chosen or (adds and (not again or knows_our_nodes(match.survey))):
            chosen.append(match)
    return chosen
