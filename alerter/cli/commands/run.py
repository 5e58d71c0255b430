"""`alerter run`"""

import argparse
import logging
from pathlib import Path

from alerter.cli import options
from alerter.config import load
from alerter.config.document import Invalid, Problem
from alerter.config.site import Config
from alerter.mail import proof
from alerter.service.runner import Runner
from alerter.state.database import locked

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("--once", action="store_true", help="one cycle, for cron or a timer")


def _config(path: Path) -> Config:
    config = options.config_at(path)
    if config.mail is None:
        raise Invalid([Problem(path, 1, 1, '"mail" is missing: name a relay, or a folder')])
    for warning in config.warnings() + proof.warnings_of(config):
        log.warning("%s", warning)
    return config


def run(args: argparse.Namespace) -> int:
    """Runs the daemon, or one cycle of it."""
    path = load.find(args.config)
    config = _config(path)
    with locked(config.state) as relock, Runner(config, relock) as runner:
        if args.once:
            failures = runner.turn()
            runner.cycle.save()
            runner.cycle.accounting.wait()
            return options.report(failures)
        from alerter.service.daemon import Daemon

        Daemon(path, lambda: _config(path), runner).serve()
    return 0
