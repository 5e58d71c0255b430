"""`alerter run`"""

import argparse
import logging
from pathlib import Path

from alerter.cli import options
from alerter.config import load
from alerter.config.document import Invalid, Problem
from alerter.config.site import Config
from alerter.cycle import Cycle
from alerter.store.database import locked
from alerter.store.state import State

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="one cycle, for cron or a timer")


def _config(path: Path) -> Config:
    config = options.config_at(path)
    if config.mail is None:
        raise Invalid([Problem(path, 1, 1, '"mail" is missing: name a relay, or a folder')])
    for warning in config.warnings():
        log.warning("%s", warning)
    return config


def run(args: argparse.Namespace) -> int:
    path = load.find(args.config)
    config = _config(path)
    with locked(config.state), State(config.state, config.cluster, write=True) as state:
        if args.once:
            cycle = Cycle(config, state)
            failures = cycle.run()
            cycle.save()
            return options.report(failures)
        from alerter.daemon import Daemon

        Daemon(path, lambda: _config(path), config, state).serve()
    return 0
