"""`alerter check`"""

import argparse
import logging

from alerter.cli import options
from alerter.config import load
from alerter.core.text import counted

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    path = load.find(args.config)
    config = options.config_at(path)
    for warning in config.warnings():
        log.warning("%s", warning)
    print(f"{path} is valid: {counted(len(config.rules), 'rule')}")
    return 0
