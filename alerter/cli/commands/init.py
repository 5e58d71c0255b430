"""`alerter init`: writes a first rules.yaml for the scheduler and the stores that it finds."""

import argparse
import logging
import os
import time
from pathlib import Path

from alerter.cli import options
from alerter.cli.output import say
from alerter.config.jobs import JobsSection
from alerter.config.metrics import PRESETS, MetricsSection
from alerter.core.errors import Failure, Refusal
from alerter.core.text import counted
from alerter.core.units import DAY, span
from alerter.setup import scheduler, settings
from alerter.setup.check_result import some
from alerter.setup.recognise import PresetMatch, choose, recognise
from alerter.setup.scheduler import FoundScheduler
from alerter.setup.settings import Settings
from alerter.setup.starter import starter
from alerter.setup.survey import survey

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    about = "of a metric store, like http://localhost:8086. Grid Engine needs none"
    parser.add_argument("urls", metavar="URL", nargs="*", help=about)
    for section in "metrics", "jobs":
        about = f'a setting under "{section}" that cannot be found out, like token_file=FILE'
        parser.add_argument(
            f"--{section}", metavar="KEY=VALUE", action="append", default=[], help=about
        )


def run(args: argparse.Namespace) -> int:
    """Finds the scheduler and the presets that match the data, and writes the file."""
    path = Path(args.config or os.environ.get("ALERTER_CONFIG") or "rules.yaml")
    if os.path.lexists(path):
        raise Refusal(f"{path} exists, and init never overwrites. Name another file with -c FILE.")
    of_jobs = settings.given(args.jobs, JobsSection, "--jobs")
    of_metrics = settings.given(args.metrics, MetricsSection, "--metrics")
    urls = [*args.urls, *filter(None, [of_metrics.pop("url", "")])]
    matches = [
        match
        for url in dict.fromkeys(urls)
        for match in _matches(of_metrics | {"url": url.strip()})
    ]
    found = _scheduler(of_jobs)
    own = _schedulers_own(found, {} if urls else of_metrics)
    if not (matches := matches + own):
        raise Refusal("name your metric store, like: alerter init http://localhost:8086")
    best = choose(matches, found.running)
    chosen = [_narrowed(match, found.cluster) for match in best]
    sources = [match.measured(found.running) for match in chosen]
    # The scheduler's own figures need no proof, and there are none while no job runs.
    metrics = (match.survey.by_metric or match.survey.section.series for match in chosen)
    _write(path, starter(found, sources, set().union(*metrics)))
    for match, source in zip(chosen, sources, strict=True):
        _describe(match, source)
    say(
        *(
            f"Left out: {match}, which adds nothing about these nodes."
            for match in matches
            if match not in best
        ),
        "",
    )
    say(
        f"Wrote {path}. Its rules are in shadow and its mail goes to a folder, so nobody is mailed."
    )
    say("Next: alerter doctor; alerter jobs; alerter dry-run --since 7d")
    return 0


def _matches(given: Settings) -> list[PresetMatch]:
    try:
        matches = recognise(given, time.time(), DAY)
    except Failure as failure:
        hint = "A login, a database or a header goes in --metrics KEY=VALUE"
        raise Failure(f"no metric store answers at {given['url']}: {failure}. {hint}.") from None
    if not matches:
        raise Failure(
            f"no preset fits the last day's data at {given['url']}. Some collectors write only "
            'while a job runs. For a collector that has no preset, map "series" by hand.'
        )
    return matches


def _narrowed(match: PresetMatch, ours: str) -> PresetMatch:
    """Keeps only our cluster's data if the store's clusters use the same node names."""
    clusters = set[str]().union(*match.survey.shared_node_names().values())
    if ours in clusters:
        return match.within(ours)
    if clusters:
        advice = 'Add "where: {cluster: NAME}" to it, then run doctor'
        log.warning("%s mixes the clusters %s. %s", match, some(clusters), advice)
    return match


def _scheduler(given: Settings) -> FoundScheduler:
    try:
        found = scheduler.find(given, time.time())
    except Failure as failure:
        if given:
            raise
        default = JobsSection.model_fields["source"].default
        log.warning('no scheduler answers here, so "source: %s" is a guess (%s)', default, failure)
        return FoundScheduler({"source": default}, [])
    say(f"Jobs: {found.settings['source']}, with {counted(len(found.running), 'job')} running.")
    return found


def _schedulers_own(found: FoundScheduler, given: Settings) -> list[PresetMatch]:
    """Returns the preset that has the scheduler's name, which exists if it measures its jobs."""
    if (name := found.settings["source"]) not in PRESETS:
        return []
    ((entry, section),) = settings.valid(MetricsSection, [{"source": name, "preset": name} | given])
    return [PresetMatch(entry, survey(section, time.time()))]


def _describe(match: PresetMatch, source: Settings) -> None:
    found = match.survey
    how = "measured" if found.interval and "interval" not in match.settings else "not measured"
    say(f"Metrics: {match}, interval {source['interval']} ({how}), lag {source['lag']}.")
    if found.by_metric:
        nodes, age = counted(len(found.nodes()), "node"), span(found.age())
        say(f"  It has {', '.join(found.by_metric)} from {nodes}. The newest sample is {age} old.")
        if found.stopped:
            log.warning("%s has no recent data: its collector may have stopped", match)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("x", encoding="utf-8")  # another may have made it meanwhile
    except OSError as error:
        raise Refusal(f"{path}: cannot be written: {error.strerror}") from None
    try:
        with file:
            file.write(text)
        options.config_at(path)
    except (OSError, Refusal) as error:
        path.unlink()
        raise Refusal(f"{path} was not written: {error}") from None
