"""`alerter demo`"""

import argparse
import logging
import shlex
import sys
import time
from email import message_from_bytes, policy
from pathlib import Path

from alerter.cli import demo_day, options
from alerter.cli.output import say
from alerter.config.site import Config
from alerter.core.errors import Refusal
from alerter.core.text import counted
from alerter.demo import cluster
from alerter.service.runner import Runner
from alerter.state.database import locked
from alerter.web.server import NO_EXTRA, has_extra


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, default=Path("alerter-demo"))
    parser.add_argument("--serve", action="store_true", help="then keep running, with the web site")


def run(args: argparse.Namespace) -> int:
    """Runs a simulated day and shows one mail. With --serve, it then serves the pages."""
    if args.serve and not has_extra():
        raise Refusal(f"--serve: {NO_EXTRA}")
    path = _furnish(args.folder)
    config = _config(path, args.serve)
    assert config.mail and config.mail.folder
    logging.getLogger("alerter").setLevel(logging.WARNING)
    demo_day.run_day(config, time.time())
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
        "  alerter report --by week",
    )
    if args.serve:
        _serve(path, config)
    return 0


def _config(path: Path, serve: bool) -> Config:
    config = options.config_at(path)
    if config.jobs.source != "demo" or not (config.mail and config.mail.folder):
        raise Refusal(f"{path} is not a demo's: name another folder")
    if not serve:
        return config
    host, port = listen = config.web.listen or ("127.0.0.1", 9750)
    url = config.web.url or f"http://{f'[{host}]' if ':' in host else host}:{port}"
    web = config.web.model_copy(update={"listen": listen, "url": url})
    return config.model_copy(update={"web": web})


def _serve(path: Path, config: Config) -> None:
    from alerter.service.daemon import Daemon

    with locked(config.state) as relock, Runner(config, relock) as runner:
        say("", f"The web site is at {config.web.url}/ until you press Ctrl-C.")
        sys.stdout.flush()
        Daemon(path, lambda: _config(path, serve=True), runner).serve()


def _furnish(folder: Path) -> Path:
    path = folder / "rules.yaml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            for name in "sponsors.txt", "rules.yaml":
                (folder / name).write_bytes(Path(cluster.__file__).with_name(name).read_bytes())
    except OSError as error:
        raise Refusal(f"cannot write in {folder}: {error.strerror}") from None
    return path
