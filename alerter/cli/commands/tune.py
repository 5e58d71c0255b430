"""`alerter tune`: tries other windows and thresholds for a rule on the past."""

import argparse
import time
from typing import Any

from alerter.cli import options
from alerter.cli.output import print_json, progress_bar, say, table
from alerter.cli.replay import period
from alerter.core.errors import Failure
from alerter.core.json_fields import iso
from alerter.core.policy import titled
from alerter.core.text import counted
from alerter.core.units import number
from alerter.observation.past import recall
from alerter.preview.tune.grid import candidates_for, rule_named
from alerter.preview.tune.one_pass import OnePass
from alerter.preview.tune.report import report
from alerter.preview.tune.results import results_of
from alerter.schedulers.registry import open_source
from alerter.state.state import State

_BAR = 24  # characters, for the largest figure
_FIGURES = (">flagged", ">went on to work", ">freed", ">lost", ">redone", ">score")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("rule", metavar="RULE", help="the name of a rule in rules.yaml")
    parser.add_argument("--since", metavar="TIME", required=True, help=options.TIME)
    parser.add_argument("--until", metavar="TIME", help="default: now")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Prints what each candidate would have done, and recommends one."""
    config, now = options.config_of(args), time.time()
    rule = rule_named(config, args.rule)
    since, until = period(args, [config], now)
    tried = OnePass(config, rule.name, candidates_for(config, rule))
    with State(config.state, config.cluster) as state, progress_bar() as bar:
        past = recall(open_source(config.jobs), state, since - tried.observer.reach, until, now)
        if past.error:
            raise Failure(past.error)  # a recommendation from a part of the jobs would mislead
        trying = bar.add_task(f"trying {len(tried.candidates)} candidates", total=until - since)
        outcomes = tried.run(
            past.runs, since, until, lambda at: bar.update(trying, completed=at - since), state
        )
        adding = bar.add_task("adding up the flagged jobs' hours", total=1)
        results = results_of(
            tried, outcomes, until, now, lambda share: bar.update(adding, completed=share)
        )
    result = {"since": iso(since, config.timezone), "until": iso(until, config.timezone)}
    result |= report(rule, results)
    if args.json:
        print_json(result)
    else:
        _show(result)
    return 0


def _show(result: dict[str, Any]) -> None:
    candidates, resource = result["candidates"], result["resource"]
    unit = "GPU-hours" if resource == "gpu" else "core-hours"
    say(f"{titled(result['rule'], result['shadow'])}, from {result['since']} to {result['until']}")
    say(f"Varied: {result['varied']}", "")
    table(
        (">over", ">threshold", ">notices" if result["shadow"] else ">mails", *_FIGURES, ""),
        (
            [*_name(it), it["mails"], *_figures(it, resource), _mark(it, result)]
            for it in candidates
        ),
    )
    say(
        "",
        f"In {unit}, had each flagged job been ended at its first notice:",
        "  freed   held idle from then to its real end",
        "  lost    used in that time",
        "  redone  used before then, by the jobs that went on to work",
    )
    if any(it["flagged"] for it in candidates):
        _draw(result)
    if result["causes"]:
        say("", f"By cause, for the {'recommended' if result['recommended'] else 'current'} rule:")
        rows = ([it["cause"] or "none named", *_figures(it, resource)] for it in result["causes"])
        table(("cause", *_FIGURES), rows)
    _recommend(result, unit)


def _name(candidate: dict[str, Any]) -> list[str]:
    return [candidate["window"] or "-", candidate["threshold"]]


def _hours(row: dict[str, Any], resource: str) -> list[float]:
    return [row[f"{name}_{resource}_hours"] for name in ("freed", "lost", "redone")]


def _figures(row: dict[str, Any], resource: str) -> list[object]:
    hours = map(number, (*_hours(row, resource), row["score"]))
    return [row["flagged"], row["went_on_to_work"], *hours]


def _mark(candidate: dict[str, Any], result: dict[str, Any]) -> str:
    marks = {
        "current": candidate["current"],
        "recommended": candidate["when"] == result["recommended"],
    }
    return ", ".join(word for word, fits in marks.items() if fits)


def _draw(result: dict[str, Any]) -> None:
    """Destroyed work grows to the left and freed hours to the right, on one scale."""
    hours = [_hours(it, result["resource"]) for it in result["candidates"]]
    if not (largest := max(max(freed, lost + redone) for freed, lost, redone in hours)):
        return
    rows = []
    for candidate, own in zip(result["candidates"], hours, strict=True):
        freed, lost, redone = (it * _BAR / largest for it in own)
        left = ("x" * round(lost)).rjust(round(lost + redone), "o")
        rows.append([*_name(candidate), left, "|", "#" * round(freed), _mark(candidate, result)])
    say("", f"The trade. One character is {number(largest / _BAR)} hours.")
    table((">over", ">threshold", ">redone (o) and lost (x)", "|", "freed (#)", ""), rows)


def _recommend(result: dict[str, Any], unit: str) -> None:
    if not result["recommended"]:
        say("", f"No recommendation: {result['why_none']}.", f"Criterion: {result['criterion']}.")
        return
    best = next(it for it in result["candidates"] if it["when"] == result["recommended"])
    spread = result["uncertainty"]
    low, high = map(number, spread["score"])
    say("", "Keep the rule as it is:" if best["current"] else "Recommended for rules.yaml:")
    say("", f"    when: {best['when']}", "", f"Criterion: {result['criterion']}.")
    say(f"Its score is {number(best['score'])} {unit} (90% range: {low} to {high}).")
    if not best["current"]:
        low, high = map(number, spread["gain_over_current"])
        say(
            f"It beats the current rule in {spread['beats_current']:.0%} of random draws of the "
            f"flagged jobs (90% range of the difference: {low} to {high})."
        )
        if spread["gain_over_current"][0] <= 0:
            say("So the difference may be chance.")
    say(f"This rests on {counted(best['flagged'], 'job')} of {counted(spread['users'], 'user')}.")
    if 2 * (most := spread["most_jobs_of_one_user"]) > best["flagged"]:
        say(f"One user owns {most} of them, so it is less sure than these ranges say.")
