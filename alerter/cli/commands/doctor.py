"""`alerter doctor`: checks a live set-up, and gives the fix for each fault."""

import argparse
import sys
from collections import Counter

from alerter.cli import options
from alerter.cli.output import say
from alerter.config import fields
from alerter.core.errors import Refusal
from alerter.core.text import counted
from alerter.setup.doctor import examine


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("--mail", metavar="ADDRESS", help="send a test mail there")


def run(args: argparse.Namespace) -> int:
    """Prints each check's result as it comes. Returns 1 if any check failed."""
    try:
        address = "" if args.mail is None else fields.address(args.mail.strip())
    except ValueError:
        raise Refusal(f'--mail: "{args.mail}" is not one address like ada@example.edu') from None
    levels = Counter[str]()
    for result in examine(options.config_of(args), address):
        levels[result.level] += 1
        say(f"{result.level:<6}{result.topic:<11}{result.text}")
        if result.fix:
            say(f"{'':<17}Fix: {result.fix}")
        sys.stdout.flush()  # the next check may wait for a server
    say(f"{levels['ok']} passed, {counted(levels['warn'], 'warning')}, {levels['FAIL']} failed")
    return 1 if levels["FAIL"] else 0
