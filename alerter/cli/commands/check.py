"""`alerter check`: validates rules.yaml, its templates and its address maps, offline."""

import argparse
import logging

from alerter.cli import options
from alerter.config import load
from alerter.core.text import counted
from alerter.mail import proof

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares no argument: the command has only the common ones."""


def run(args: argparse.Namespace) -> int:
    """Prints the warnings of a valid file. Raises Invalid for a file with mistakes."""
    path = load.find(args.config)
    config = options.config_at(path)
    for warning in config.warnings() + proof.warnings_of(config):
        log.warning("%s", warning)
    print(f"{path} is valid: {counted(len(config.rules), 'rule')}")
    return 0
