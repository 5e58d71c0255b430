"""The options that commands share: the configuration and times."""

import argparse
import getpass
import logging
import os
import re
from datetime import tzinfo
from pathlib import Path

from alerter.config import fields, load
from alerter.config.document import Document, Invalid
from alerter.config.site import Config
from alerter.core import units
from alerter.core.errors import Refusal
from alerter.mail.proof import problems_of
from alerter.mail.templates import Templates

log = logging.getLogger(__name__)
TIME = "ISO 8601, epoch seconds, or a span ago such as 14d"


def config_at(path: Path) -> Config:
    """With its templates and address maps tried too."""
    document = Document(path)
    try:
        config = load.read(document)
    except Invalid as invalid:
        also = Templates(load.templates_of(document)).compile_all()
        raise Invalid(invalid.problems + also) from None
    if problems := problems_of(config):
        raise Invalid(problems)
    return config


def config_of(args: argparse.Namespace) -> Config:
    """Reads the rules.yaml that the command line names."""
    return config_at(load.find(args.config))


def time_of(text: str, option: str, now: float, zone: tzinfo) -> float:
    """Parses an option's time into epoch seconds. Raises Refusal."""
    word = text.strip().lower()
    try:
        if word == "now":
            return now
        if re.fullmatch(r"@?[0-9]{9,10}(\.[0-9]*)?", word):
            return float(word.removeprefix("@"))
        if re.match(r"[0-9]{4}[-/.][0-9]+[-/.]|[0-9]{8}t", word):
            time = fields.moment(word, zone)
        else:
            time = now - units.duration(word.removesuffix("ago"))
    except ValueError:
        time = -1
    if not 0 < time < 1e10:
        raise Refusal(f'{option}: "{text}" is not a time. Write {TIME}.')
    return time


def report(failures: dict[str, str]) -> int:
    """Logs what failed, and returns the exit status for it."""
    for why in failures.values():
        log.error("%s", why)
    return 1 if failures else 0


def admin_name() -> str:
    """Who gave the command, also under sudo."""
    return os.environ.get("SUDO_USER") or getpass.getuser()
