"""`alerter status`"""

import argparse
import time
from typing import Any

from alerter.cli.output import print_json, say
from alerter.config import load
from alerter.config.document import Document
from alerter.config.site import Config
from alerter.core.text import counted, listed
from alerter.core.units import span
from alerter.state.attention import Topic
from alerter.state.state import State
from alerter.state.status import status


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Prints how the daemon is doing. Returns 1 if that shows a failure."""
    # A broken template is one of the things to be told about, so it must not stop us.
    config, now = load.read(Document(load.find(args.config))), time.time()
    with State(config.state, config.cluster) as state:
        result = status(state, config, now)
    if args.json:
        print_json(result)
    else:
        _show(result, config)
    return 1 if result["failures"] else 0


def _show(result: dict[str, Any], config: Config) -> None:
    cycle, jobs, outbox = result["last_cycle"], result["jobs"], result["outbox"]
    if cycle:
        ago = f"{span(cycle['age'])} ago, in {cycle['seconds']:.1f} s"
        share = "" if result["judged"] is None else f"{result['judged']:.0%} judged: "
        say(
            f"Last cycle  {cycle['at']}, {ago}",
            f"Jobs        {jobs['running']} running, {share}{jobs['low']} low, {jobs['ok']} ok, "
            f"{jobs['young']} young, {jobs['exempt']} exempt, {jobs['unknown']} unknown, "
            f"{jobs['unmatched']} under no rule",
        )
        for rule, cause in result["unknown_causes"].items():
            say(f"Unknown     under rule {rule}, most often: {cause}")
    else:
        say(f"Last cycle  none is recorded in {config.state}")
    for source in result["sources"]:
        say(f"Source      {source['name']}: {'failed' if source['error'] else 'ok'}")
    waiting = f"{counted(outbox['mails'], 'mail')}, the oldest from {outbox['oldest']}"
    say(f"Outbox      {waiting if outbox['mails'] else 'empty'}")
    if result["breaker"]:
        say('Breaker     holds all notices: see "alerter release"')
    elif result["breaker_jobs"]:
        held = counted(result["breaker_jobs"], "job")
        say(f'Breaker     holds the notices about {held}: see "alerter release"')
    if rules := result["shadow_rules"]:
        say(f"Shadow      {listed(rules)}: counted under Jobs, but nobody is mailed")
    for trouble in result["attention"]:
        label = "Failure" if trouble["topic"] == Topic.FAILURE else "Attention"
        say(f"{label:<12}{trouble['cause']}", f"  Fix       {trouble['fix']}")
