"""`alerter release`"""

import argparse
import time

from alerter.cli import options
from alerter.core.memory.log import LogEntry, LogKind
from alerter.core.memory.tables import Changes
from alerter.core.memory.tracks import HOLDING, held_groups
from alerter.state import notes
from alerter.state.state import State


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    pass


def run(args: argparse.Namespace) -> int:
    """Lifts the breaker's hold."""
    config, now = options.config_of(args), time.time()
    with State(config.state, config.cluster, write=True) as state:
        trips = state.memory().trips
        state.set_note(notes.BREAKER_RELEASED_AT, now)
        state.remember(Changes(log=[LogEntry(now, LogKind.RELEASED, by=options.admin_name())]))
        state.commit()
    if HOLDING in trips or held_groups(trips):
        print("Released: notices resume with the next cycle.")
    else:
        print("The breaker is not holding. Jobs that have fallen idle so far will not trip it.")
    return 0
