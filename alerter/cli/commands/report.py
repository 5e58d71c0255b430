"""`alerter report`"""

import argparse
import csv
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from alerter.cli import options
from alerter.cli.output import print_json, say, table
from alerter.config.site import Config
from alerter.core.errors import Refusal
from alerter.core.json_fields import iso
from alerter.core.policy import titled
from alerter.core.text import counted, plain
from alerter.core.totals import ResourceHours, Totals
from alerter.core.units import number, span
from alerter.history.effect import SOON, Effect
from alerter.history.report import FOR_EVER, GROUPS, Report, effect_fields, fields, report
from alerter.state import history
from alerter.state.state import State

_ROWS = 15
_BAR = 24
_TITLES = {"gpu": "GPU-hours", "cpu": "CPU-hours", "mem": "Memory, in GB-hours"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="TIME", help=f"{options.TIME}; default: all history")
    parser.add_argument("--until", metavar="TIME")
    parser.add_argument("--by", type=str.lower, choices=(*GROUPS, "rule"), help="default: user")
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
    config, now = options.config_of(args), time.time()
    zone, by = config.timezone, args.by or "user"
    since = 0 if args.since is None else options.time_of(args.since, "--since", now, zone)
    until = FOR_EVER if args.until is None else options.time_of(args.until, "--until", now, zone)
    if since >= until:
        raise Refusal("--since must be earlier than --until")
    if args.top is not None and args.top < 1:
        raise Refusal("--top takes a number from 1 on")
    groups = GROUPS if args.json and not args.by else ["user" if by == "rule" else by]
    with ExitStack() as stack:
        found = report(map(stack.enter_context, _states(args.state, config)), since, until, groups)
    if args.json:
        period = {
            "since": args.since and iso(since, zone),
            "until": args.until and iso(until, zone),
        }
        print_json(period | found.as_json(args.top))
    elif args.csv:
        _write_csv(found, by, args.top)
    else:
        bounds = ("from", args.since, since), ("until", args.until, until)
        words = [f" {word} {iso(time, zone)}" for word, given, time in bounds if given]
        say(f"{counted(found.total.jobs, 'ended job')}{''.join(words) or ' in the history'}.")
        if by != "rule":
            _show_hours(found, by, args.top or _ROWS)
        _show_effects(found.effects, insist=by == "rule")
    return 0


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


def _write_csv(found: Report, by: str, top: int | None) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if by == "rule":
        header = list(effect_fields(Effect("", False)))
        rows = [list(effect_fields(effect).values()) for effect in found.effects]
    else:
        header = [by, *fields(Totals())]
        rows = [[name, *fields(totals).values()] for name, totals in found.ranked(by)[:top]]
    writer.writerows([header, *([_cell(row[0]), *row[1:]] for row in rows)])


def _cell(text: str) -> str:
    """A spreadsheet runs what begins like a formula, and some also begin a cell at a semicolon."""
    text = plain(text).replace(";", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _show_hours(found: Report, by: str, top: int) -> None:
    for resource, title in _TITLES.items():
        ranked = [
            (name, getattr(each, resource), each) for name, each in found.ranked(by, resource)
        ]
        if not (ranked := [entry for entry in ranked if entry[1].held]):
            continue
        most = max(hours.held for _, hours, _ in ranked[:top])
        rows = [[name or "-", *_figures(it), _bar(it, most)] for name, it, _ in ranked[:top]]
        if rest := ranked[top:]:
            others = ResourceHours()
            for _, hours, _ in rest:
                others.add(hours)
            rows.append([f"({len(rest):,} more)", *_figures(others), ""])
        rows.append(["(all)", *_figures(getattr(found.total, resource)), ""])
        say("", title)
        legend = "█ used  ░ idle  · unmeasured"
        table([by.upper(), ">HELD", ">USED", ">IDLE", ">UNMEASURED", ">USE", legend], rows, "  ")


def _figures(hours: ResourceHours) -> list[str]:
    if hours.util is None:
        return [number(hours.held), "-", "-", number(hours.unmeasured), "-"]
    amounts = hours.held, hours.used, hours.idle, hours.unmeasured
    return [*map(number, amounts), f"{hours.util:.0f}%"]


def _bar(hours: ResourceHours, most: float) -> str:
    edges = hours.measured - hours.idle, hours.measured, hours.held
    busy, measured, held = (round(_BAR * edge / most) for edge in edges)
    return "█" * busy + "░" * (measured - busy) + "·" * (held - measured)


def _show_effects(effects: list[Effect], insist: bool) -> None:
    if not effects:
        if insist:
            say("No rule wrote about a job in this period.")
        return
    outcomes = "jobs", "recovered", "ended_soon", "snoozed", "cancelled", "stayed_idle", "running"
    header = ["RULE", *(">" + name.upper().replace("_", " ") for name in outcomes)]
    say("", "What became of the jobs that each rule wrote about")
    table(
        [*header, ">FREED GPU-H", ">FREED CPU-H"],
        (
            [
                titled(it.rule, it.shadow),
                *(getattr(it, name) for name in outcomes),
                f"≤ {number(it.freed_gpu_hours_at_most)}",
                f"≤ {number(it.freed_cpu_hours_at_most)}",
            ]
            for it in effects
        ),
        "  ",
    )
    say(
        f"Soon is within {span(SOON)} of a mail. Freed hours are an upper bound: what was left of",
        "the time limits of the jobs that ended soon or were cancelled.",
    )
    if unlimited := sum(it.freed_without_limit for it in effects):
        say(f"Left out of it, for want of a time limit: {counted(unlimited, 'job')}.")
    if any(it.shadow for it in effects):
        say("A shadow rule mailed nobody, so its row shows what happens without a mail.")
