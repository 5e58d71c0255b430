"""`alerter init`"""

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
from alerter.setup.recognise import Fit, choose, recognise
from alerter.setup.scheduler import Scheduler
from alerter.setup.settings import Settings
from alerter.setup.starter import starter
from alerter.setup.survey import survey

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    about = "of a metric store, like http://localhost:8086. Grid Engine needs none"
    parser.add_argument("urls", metavar="URL", nargs="*", help=about)
    for section in "metrics", "jobs":
        about = f'a setting under "{section}" that cannot be found out, like token_file=FILE'
        parser.add_argument(
            f"--{section}", metavar="KEY=VALUE", action="append", default=[], help=about
        )


def run(args: argparse.Namespace) -> int:
    path = Path(args.config or os.environ.get("ALERTER_CONFIG") or "rules.yaml")
    if os.path.lexists(path):
        raise Refusal(f"{path} exists, and init never overwrites. Name another file with -c FILE.")
    of_jobs = settings.given(args.jobs, JobsSection, "--jobs")
    of_metrics = settings.given(args.metrics, MetricsSection, "--metrics")
    urls = [*args.urls, *filter(None, [of_metrics.pop("url", "")])]
    fits = [fit for url in dict.fromkeys(urls) for fit in _fits(of_metrics | {"url": url.strip()})]
    found = _scheduler(of_jobs)
    own = _schedulers_own(found, {} if urls else of_metrics)
    if not (fits := fits + own):
        raise Refusal("name your metric store, like: alerter init http://localhost:8086")
    best = choose(fits, found.running)
    chosen = [_narrowed(fit, found.cluster) for fit in best]
    sources = [fit.measured(found.running) for fit in chosen]
    # The scheduler's own figures need no proof, and there are none while no job runs.
    metrics = (fit.survey.heard or fit.survey.section.series for fit in chosen)
    _write(path, starter(found, sources, set().union(*metrics)))
    for fit, source in zip(chosen, sources, strict=True):
        _describe(fit, source)
    say(
        *(
            f"Left out: {fit}, which adds nothing about these nodes."
            for fit in fits
            if fit not in best
        ),
        "",
    )
    say(
        f"Wrote {path}. Its rules are in shadow and its mail goes to a folder, so nobody is mailed."
    )
    say("Next: alerter doctor; alerter jobs; alerter dry-run --since 7d")
    return 0


def _fits(given: Settings) -> list[Fit]:
    try:
        fits = recognise(given, time.time(), DAY)
    except Failure as failure:
        hint = "A login, a database or a header goes in --metrics KEY=VALUE"
        raise Failure(f"no metric store answers at {given['url']}: {failure}. {hint}.") from None
    if not fits:
        raise Failure(
            f"no preset fits the last day's data at {given['url']}. Some collectors write only "
            'while a job runs. For a collector that has no preset, map "series" by hand.'
        )
    return fits


def _narrowed(fit: Fit, ours: str) -> Fit:
    """Where the store's clusters use the same node names, only ours may count."""
    clusters = set[str]().union(*fit.survey.namesakes().values())
    if ours in clusters:
        return fit.within(ours)
    if clusters:
        advice = 'Add "where: {cluster: NAME}" to it, then run doctor'
        log.warning("%s mixes the clusters %s. %s", fit, some(clusters), advice)
    return fit


def _scheduler(given: Settings) -> Scheduler:
    try:
        found = scheduler.find(given, time.time())
    except Failure as failure:
        if given:
            raise
        log.warning('no scheduler answers here, so "source: slurm" is a guess (%s)', failure)
        return Scheduler({"source": "slurm"}, [])
    say(f"Jobs: {found.settings['source']}, with {counted(len(found.running), 'job')} running.")
    return found


def _schedulers_own(found: Scheduler, given: Settings) -> list[Fit]:
    """A scheduler that measures its jobs has a preset of its own name."""
    if (name := found.settings["source"]) not in PRESETS:
        return []
    ((entry, section),) = settings.valid(MetricsSection, [{"source": name, "preset": name} | given])
    return [Fit(entry, survey(section, time.time()))]


def _describe(fit: Fit, source: Settings) -> None:
    found = fit.survey
    how = "measured" if found.interval and "interval" not in fit.settings else "not measured"
    say(f"Metrics: {fit}, interval {source['interval']} ({how}), lag {source['lag']}.")
    if found.heard:
        nodes, age = counted(len(found.nodes()), "node"), span(found.age())
        say(f"  It has {', '.join(found.heard)} from {nodes}. The newest sample is {age} old.")
        if found.stopped:
            log.warning("%s has no recent data: its collector may have stopped", fit)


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
