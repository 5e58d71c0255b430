"""`alerter demo`"""

import argparse
import logging
import shlex
import time
from email import message_from_bytes, policy
from pathlib import Path

from alerter.cli import options
from alerter.cli.output import say
from alerter.core.errors import Refusal
from alerter.core.text import counted
from alerter.demo import day


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, default=Path("alerter-demo"))


def run(args: argparse.Namespace) -> int:
    path = _furnish(args.folder)
    config = options.config_at(path)
    if config.jobs.source != "demo" or not (config.mail and config.mail.folder):
        raise Refusal(f"{path} is not a demo's: name another folder")
    logging.getLogger("alerter").setLevel(logging.WARNING)
    day.run_day(config, time.time())
    files = sorted(config.mail.folder.glob("*.eml"))
    mails = [message_from_bytes(file.read_bytes(), policy=policy.default) for file in files]
    say(
        f"A day of a simulated cluster gave {counted(len(mails), 'mail')}, in {config.mail.folder}."
    )
    if shown := next((mail for mail in mails[::-1] if "train-llm" in mail["Subject"]), None):
        body = shown.get_body(("plain",))
        say("Here is one:", "", f"To: {shown['To']}", f"Subject: {shown['Subject']}", "")
        say(*(body.get_content().splitlines() if body else ()))
    say(
        "",
        "Every other command works there too:",
        "",
        f"  cd {shlex.quote(str(args.folder))}",
        "  alerter dry-run",
        "  alerter dry-run --since 7d",
    )
    return 0


def _furnish(folder: Path) -> Path:
    path = folder / "rules.yaml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_bytes(Path(day.__file__).with_name("rules.yaml").read_bytes())
    except OSError as error:
        raise Refusal(f"cannot write in {folder}: {error.strerror}") from None
    return path
