"""`alerter snooze`"""

import argparse
import getpass
import os
import time

from alerter.cli import options
from alerter.cli.output import say, table
from alerter.config import fields
from alerter.config.site import Config
from alerter.core.errors import Refusal
from alerter.core.json_fields import iso
from alerter.core.text import plain
from alerter.core.units import DAY
from alerter.state.state import Snooze, State

_KEYS = ("job", "user", "account")
_LONGEST = 3660 * DAY


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no option, it lists the snoozes in force."
    whom, end = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    whom.add_argument("--job", help="a raw id, one like 70_2, or a whole array's")
    whom.add_argument("--user")
    whom.add_argument("--account")
    end.add_argument("--for", dest="length", metavar="DURATION", help="such as 3h or 7d")
    end.add_argument("--until", metavar="TIME", help="a date, through its end, or an ISO 8601 time")
    end.add_argument("--lift", action="store_true", help="end a snooze now")
    parser.add_argument("--reason", default="")


def run(args: argparse.Namespace) -> int:
    config, now = options.config_of(args), time.time()
    key = next((key for key in _KEYS if getattr(args, key)), None)
    if key is None:
        if args.length or args.until or args.lift or args.reason:
            raise Refusal("say whom: --job, --user or --account")
        return _list(config, now)
    value = plain(getattr(args, key)).strip()
    until = now if args.lift else _end(args, config, now)
    by = os.environ.get("SUDO_USER") or getpass.getuser()
    with State(config.state, config.cluster, write=True) as state:
        if args.lift and not any((s.key, s.value) == (key, value) for s in state.snoozes(now)):
            raise Refusal(f'{key} {value} is not snoozed. "alerter snooze" lists who is.')
        state.snooze(Snooze(key, value, until, plain(args.reason), by, now))
        state.commit()
    ends = (
        "is no longer snoozed" if args.lift else f"is snoozed until {iso(until, config.timezone)}"
    )
    say(f"{key.capitalize()} {value} {ends}.")
    return 0


def _end(args: argparse.Namespace, config: Config, now: float) -> float:
    if not (args.length or args.until) or not args.reason.strip():
        raise Refusal("a snooze needs an end and a reason, like --for 7d --reason 'ticket 4411'")
    try:
        if args.length:
            until = now + fields.period(args.length)
        else:
            until = fields.moment(args.until, config.timezone, end_of_day=True)
    except ValueError as error:
        raise Refusal(f"{'--for' if args.length else '--until'}: {error}") from None
    if not now < until < now + _LONGEST:
        raise Refusal("a snooze ends in the future, and within ten years")
    return until


def _list(config: Config, now: float) -> int:
    with State(config.state, config.cluster) as state:
        snoozes = state.snoozes(now)
    rows = [[f"{s.key} {s.value}", iso(s.until, config.timezone), s.by, s.reason] for s in snoozes]
    if rows:
        table(["SNOOZED", "UNTIL", "BY", "REASON"], rows)
    else:
        say("No admin's snooze is in force.")
    return 0
