"""`alerter report`"""

import argparse
import csv
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import date, tzinfo
from pathlib import Path

from alerter.cli import options, report_text
from alerter.cli.output import print_json, say
from alerter.config.site import Config
from alerter.core.errors import Refusal
from alerter.core.json_fields import iso
from alerter.core.prices import Prices
from alerter.core.selector import split_names
from alerter.core.text import counted, plain
from alerter.core.totals import Totals
from alerter.history.causes import CauseTotals
from alerter.history.effect import Effect
from alerter.history.report import (
    FOR_EVER,
    GROUPS,
    Report,
    effect_fields,
    priced_fields,
    report,
    trend_fields,
)
from alerter.history.trend import UNITS, Periods, TrendRow
from alerter.state import history
from alerter.state.state import State
from alerter.state.sums import JobFilter

_ROWS = 15
_FILTERS = ("user", "account", "partition")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's options."""
    parser.add_argument("--since", metavar="TIME", help=f"{options.TIME}; default: all history")
    parser.add_argument("--until", metavar="TIME")
    choices = (*GROUPS, *UNITS, "rule", "cause")
    parser.add_argument("--by", type=str.lower, choices=choices, help="default: user")
    for key in _FILTERS:
        about = f"only the jobs of these {key}s, separated by commas"
        parser.add_argument(f"--{key}", metavar="NAME", action="append", help=about)
    parser.add_argument("--running", action="store_true", help="also count running jobs so far")
    about = f"only the N that waste most; default: {_ROWS} in a table, else all"
    parser.add_argument("--top", metavar="N", type=int, help=about)
    about = "read these state files, with all their clusters, in place of this cluster's"
    parser.add_argument(
        "--state", metavar="FILE", nargs="+", action="extend", type=Path, help=about
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true")
    form.add_argument("--csv", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Prints the report."""
    config, now = options.config_of(args), time.time()
    zone, prices, by = config.timezone, config.policy.prices, args.by or "user"
    since = 0 if args.since is None else options.time_of(args.since, "--since", now, zone)
    until = FOR_EVER if args.until is None else options.time_of(args.until, "--until", now, zone)
    if since >= until:
        raise Refusal("--since must be earlier than --until")
    if args.top is not None and args.top < 1:
        raise Refusal("--top takes a number from 1 on")
    if args.top and by in UNITS:
        raise Refusal(f"--top does not go with --by {by}: choose the {by}s with --since")
    only = JobFilter(*(_names(key, getattr(args, key)) for key in _FILTERS))
    periods = Periods(by, zone) if by in UNITS else None
    groups = GROUPS if args.json and not args.by else [by if by in GROUPS else "user"]
    with ExitStack() as stack:
        found = report(
            map(stack.enter_context, _states(args.state, config)),
            since,
            until,
            () if periods else groups,
            only=only,
            running=args.running,
            periods=periods,
        )
    period = {"since": args.since and iso(since, zone), "until": args.until and iso(until, zone)}
    if args.json:
        print_json(period | found.as_json(prices, args.top))
    elif args.csv:
        _write_csv(found, by, args.top, prices)
    else:
        _show_heading(found, only, period, zone)
        _show(found, by, args.top or _ROWS, prices)
    return 0


def _names(key: str, given: list[str] | None) -> list[str] | None:
    if given is None:
        return None
    if names := [name for text in given for name in split_names(text.strip()) if name]:
        return names
    raise Refusal(f"--{key} needs a name")


def _states(paths: Sequence[Path] | None, config: Config) -> Iterator[State]:
    if not paths:
        yield State(config.state, config.cluster)
    seen: dict[str, Path] = {}
    for path in {path.resolve(): path for path in paths or ()}.values():
        if not path.is_file():
            raise Refusal(f"--state: there is no file {path}")
        with State(path, "") as state:
            clusters = history.clusters(state)
        for cluster in clusters:
            if cluster and seen.setdefault(cluster, path) != path:
                raise Refusal(
                    f'{seen[cluster]} and {path} both hold cluster "{cluster}", whose jobs might '
                    "count twice: name one of them"
                )
            yield State(path, cluster)


def _show_heading(found: Report, only: JobFilter, period: dict[str, str], zone: tzinfo) -> None:
    whose = " and ".join(f"{key} {' or '.join(names)}" for key, names in only.lists().items())
    bounds = ("from", period["since"]), ("until", period["until"])
    when = " ".join(f"{word} {time}" for word, time in bounds if time) or "in the history"
    jobs = counted(found.total.jobs - found.running, "ended job")
    say(f"{jobs} of {whose} {when}." if whose else f"{jobs} {when}.")
    if found.running_at:
        say(f"Also {counted(found.running, 'running job')}, as of {iso(found.running_at, zone)}.")


def _show(found: Report, by: str, top: int, prices: Prices | None) -> None:
    if by in UNITS:
        report_text.show_trend(found, prices)
    elif by in GROUPS:
        report_text.show_groups(found, by, top, prices)
    if by not in ("rule", "cause"):
        report_text.show_cost(found.total, prices)
    elif not (found.effects if by == "rule" else found.causes):
        say("No rule wrote about a job in this period.")
    if by != "rule":
        report_text.show_causes(found.causes)
    if by != "cause":
        report_text.show_effects(found)


def _write_csv(found: Report, by: str, top: int | None, prices: Prices | None) -> None:
    if by == "rule":
        header = list(effect_fields(Effect("", False)))
    elif by == "cause":
        header = list(CauseTotals("").as_json())
    elif by in UNITS:
        header = list(trend_fields(by, TrendRow(date.min, Totals(), False, []), prices))
    else:
        header = [by, *priced_fields(Totals(), prices)]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    for row in found.as_json(prices, top)[f"{by}s"]:
        values = (" ".join(it) if isinstance(it, list) else it for it in row.values())
        writer.writerow(_cell(it) if isinstance(it, str) else it for it in values)


def _cell(text: str) -> str:
    """A spreadsheet runs what begins like a formula, and some also begin a cell at a semicolon."""
    text = plain(text).replace(";", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
