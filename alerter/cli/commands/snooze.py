"""`alerter snooze`: makes, lists and lifts the admins' snoozes."""

import argparse
import logging
import time

from alerter.cli import options
from alerter.cli.output import say, table
from alerter.config import fields
from alerter.config.site import Config
from alerter.core import job_ids
from alerter.core.errors import Failure, Refusal, likely
from alerter.core.json_fields import iso
from alerter.core.selector import Selector, snoozed_names
from alerter.core.text import counted, plain
from alerter.core.units import DAY
from alerter.preview.names import search
from alerter.schedulers.registry import restored_source
from alerter.state import history
from alerter.state.log import add_snooze
from alerter.state.state import Snooze, State

log = logging.getLogger(__name__)
_MOST_NAMES = 1000
_MOST_CHARACTERS = 20_000
_KEYS = ("job", "user", "account")
_LONGEST = 3660 * DAY
_SEE_LIST = '"alerter snooze" lists who is.'


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.epilog = "With no option, it lists the snoozes in force."
    whom, end = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    whom.add_argument("--job", help="ids like 70, 70_2, 70_[2-4,9], 80+1 or 5.1, or a list")
    whom.add_argument("--user", help="a name, a pattern, or a list with commas")
    whom.add_argument("--account", help="a name, a pattern, or a list with commas")
    end.add_argument("--for", dest="length", metavar="DURATION", help="such as 3h or 7d")
    end.add_argument("--until", metavar="TIME", help="a date, through its end, or an ISO 8601 time")
    end.add_argument("--lift", action="store_true", help="end a snooze now")
    parser.add_argument("--rule", metavar="NAME", help="mute this rule only")
    parser.add_argument("--reason", default="")


def run(args: argparse.Namespace) -> int:
    """Stores or lifts a snooze, or lists them. A new one is told with the jobs that it fits."""
    config, now = options.config_of(args), time.time()
    key = next((key for key in _KEYS if getattr(args, key)), None)
    if key is None:
        if args.length or args.until or args.lift or args.reason or args.rule is not None:
            raise Refusal("say whom: --job, --user or --account")
        return _list(config, now)
    if len(getattr(args, key)) > _MOST_CHARACTERS:
        raise Refusal(f"--{key} takes at most {_MOST_CHARACTERS:,} characters")
    value = plain(getattr(args, key), _MOST_CHARACTERS).strip()
    if not args.lift:
        _refuse_unreadable(key, value)
    until = now if args.lift else _end(args, config, now)
    rule = _rule(args, config)
    only = f" for the rule {rule}" if rule else ""
    snooze = Snooze(key, value, until, plain(args.reason), options.admin_name(), now, rule)
    with State(config.state, config.cluster, write=True) as state:
        rules = [s.rule for s in state.snoozes(now) if (s.key, s.value) == (key, value)]
        if args.lift and rule not in rules:
            if rules and not rule:
                raise Refusal(f"{key} {value} is snoozed by rule only: add --rule {rules[0]}")
            raise Refusal(f"{key} {value} is not snoozed under that name{only}. {_SEE_LIST}")
        history.note_snoozes(state)
        add_snooze(state, snooze)
        state.snooze(snooze)
        state.commit()
    ends = (
        "is no longer snoozed" if args.lift else f"is snoozed until {iso(until, config.timezone)}"
    )
    say(f"{key.capitalize()} {plain(value, 200)} {ends}{only}.")
    if args.lift and len(rules) > 1:
        say(f"Another snooze under that name is still in force. {_SEE_LIST}")
    if not args.lift:
        _say_what_fits(config, key, value, now)
    return 0


def _rule(args: argparse.Namespace, config: Config) -> str:
    """The rule that `--rule` names. A snooze can be lifted also after its rule was removed."""
    if args.rule is None:
        return ""
    name = plain(args.rule, 200).strip()
    if name in config.policy.rules or (name and args.lift):
        return name
    if name in config.policy.digests:
        raise Refusal(f'--rule: "{name}" is a digest. Use its "except", or leave out --rule.')
    raise Refusal(f'--rule: unknown rule "{name}". {likely(name, config.policy.rules)}')


def _refuse_unreadable(key: str, value: str) -> None:
    names = snoozed_names(key, value)
    if not 0 < len(names) <= _MOST_NAMES:
        raise Refusal(f"--{key} takes from 1 to {_MOST_NAMES:,} names")
    if key == "job":
        try:
            for name in names:
                job_ids.tasks_of(name)
        except ValueError as error:
            raise Refusal(f"--job: {error}") from None


def _say_what_fits(config: Config, key: str, value: str, now: float) -> None:
    """Counts the running jobs that the snooze fits, and warns of each name that fits none."""
    try:
        listed = restored_source(config).listing(now)
    except Failure as failure:
        log.warning("the snooze is stored, but the jobs that it fits are not known: %s", failure)
        return
    whole = Selector({key: [value]})
    fitting = [job for job in listed if job.end is None and whole.fits(job)]
    say(f"It fits {counted(len(fitting), 'running job')}.")
    names = snoozed_names(key, value)
    unused = [name for name in names if not any(map(Selector({key: [name]}).fits, fitting))]
    # An id that is near another job's id is no sign of what was meant.
    hints = {} if key == "job" else search(config, {key: unused}, [listed])[key].hints()
    for name in unused:
        advice = hints.get(name) or "The snooze will apply if such a job starts."
        if len(name.split()) > 1 and key != "job":
            advice = f"A space does not separate names. Write {','.join(name.split())} for a list."
        log.warning('%s "%s" fits no running job. %s', key, name, advice)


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


def _subject(snooze: Snooze) -> str:
    rule = f", only under {snooze.rule}" if snooze.rule else ""
    return f"{snooze.key} {snooze.value}{rule}"


def _list(config: Config, now: float) -> int:
    with State(config.state, config.cluster) as state:
        snoozes = state.snoozes(now)
    rows = [[_subject(s), iso(s.until, config.timezone), s.by, s.reason] for s in snoozes]
    if rows:
        table(["SNOOZED", "UNTIL", "BY", "REASON"], rows)
    else:
        say("No admin's snooze is in force.")
    return 0
