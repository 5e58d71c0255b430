"""The `alerter` command: its entry point, and the options and output that its commands share."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from alerter import __version__
from alerter.core.errors import Failure, Refusal
from alerter.core.text import plain

COMMANDS = {
    "demo": "run a day of a simulated cluster, with no server",
    "check": "validate rules.yaml and its templates, offline",
    "jobs": "list running jobs with their allocation and use",
    "dry-run": "show what a cycle would do, or replay the past",
    "tune": "try other windows and thresholds for a rule on the past",
    "explain": "show one job's use, verdicts, notices and next step",
    "log": "list every notice, snooze and action, with its grounds",
    "test": "run rule tests: timelines in, notices expected",
    "run": "run the daemon",
    "snooze": "mute a job, a user or an account for a time",
    "status": "show the last cycle, the sources and the outbox",
    "init": "write a first rules.yaml from what the site has",
    "doctor": "check a live set-up end to end",
    "import": "take finished jobs from an accounting file",
    "report": "show use and waste by user, account, partition and rule",
    "release": "lift the breaker's hold on notices",
}


class _LogFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        return plain(level + record.getMessage())


def _module(command: str) -> ModuleType:
    """Imports only the command that runs, because the others' libraries are slow to load."""
    module: ModuleType
    match command:
        case "demo":
            from alerter.cli.commands import demo as module
        case "check":
            from alerter.cli.commands import check as module
        case "jobs":
            from alerter.cli.commands import jobs as module
        case "dry-run":
            from alerter.cli.commands import dry_run as module
        case "tune":
            from alerter.cli.commands import tune as module
        case "explain":
            from alerter.cli.commands import explain as module
        case "log":
            from alerter.cli.commands import log as module
        case "test":
            from alerter.cli.commands import test as module
        case "run":
            from alerter.cli.commands import run as module
        case "snooze":
            from alerter.cli.commands import snooze as module
        case "status":
            from alerter.cli.commands import status as module
        case "init":
            from alerter.cli.commands import init as module
        case "doctor":
            from alerter.cli.commands import doctor as module
        case "import":
            from alerter.cli.commands import import_file as module
        case "report":
            from alerter.cli.commands import report as module
        case "release":
            from alerter.cli.commands import release as module
    return module


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="alerter",
        description="Tells the owners of idle cluster jobs, once, with evidence and a fix.",
    )
    about = "default: $ALERTER_CONFIG, ./rules.yaml or /etc/alerter/rules.yaml"
    parser.add_argument("-c", "--config", metavar="FILE", help=about)
    parser.add_argument("--version", action="version", version=f"alerter {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        command.add_argument(
            "-c", "--config", metavar="FILE", default=argparse.SUPPRESS, help=about
        )
        if name in argv:
            module = _module(name)
            module.arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    # No array here is large enough for threads, and idle ones spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormat())
    log = logging.getLogger("alerter")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")
    try:
        args = _parser(argv).parse_args(argv)
        status: int = args.run(args)
        sys.stdout.flush()
    except (Refusal, Failure) as error:
        lines = str(error).splitlines() if isinstance(error, Refusal) else [f"error: {error}"]
        print(*map(plain, lines), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, Refusal) else 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:  # such as a full disk under the output
        where = f"{error.filename}: " if error.filename else ""
        print(plain(f"error: {where}{error.strerror or error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
