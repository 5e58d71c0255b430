"""`alerter test`: runs files of rule tests."""

import argparse
from datetime import tzinfo
from pathlib import Path

from alerter.cli import options
from alerter.cli.output import say, table
from alerter.config import fields
from alerter.config.document import Document, Invalid
from alerter.config.series import metric_for
from alerter.config.validate import validate
from alerter.core.errors import likely
from alerter.core.metric import METRICS
from alerter.core.units import DAY
from alerter.preview.ruletest import run as runner
from alerter.preview.ruletest.schema import TestFile

# In epoch seconds. A test and its digests can run on for over a year, and dates end with 9999.
_EARLIEST, _LATEST = -DAY, 221_845_392_000


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path)


def run(args: argparse.Namespace) -> int:
    """Runs every test in the files. The exit status is 1 if any fails."""
    results = [passed for path in args.files for passed in _run_file(path, args)]
    say(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


def _beginning(text: str, zone: tzinfo) -> float:
    if not _EARLIEST <= (begins := fields.moment(text, zone)) < _LATEST:
        raise ValueError(f'a test cannot begin at "{text}": choose a year from 1970 to 8999')
    return begins


def _run_file(path: Path, args: argparse.Namespace) -> list[bool]:
    document = Document(path)
    named = fields.folded(document.data).get("config") if isinstance(document.data, dict) else None
    own = isinstance(named, str) and not args.config
    config = options.config_at(path.parent / str(named)) if own else options.config_of(args)
    series = (item for section in config.metrics for item in section.series.items())
    metrics = METRICS | {name: metric_for(name, alternatives) for name, alternatives in series}
    context = fields.Context(path.parent, config.timezone, list(config.rules), metrics)
    results = []
    for number, test in enumerate(validate(TestFile, document, context).tests):
        try:
            begins = _beginning(test.begins or runner.MONDAY, config.timezone)
        except ValueError as error:
            raise Invalid([document.problem(("tests", number, "begins"), str(error))]) from None
        for position, expected in enumerate(test.expect):
            if (name := expected.digest) and name not in config.digests:
                message = f'no digest is named "{name}". {likely(name, config.digests)}'
                place = "tests", number, "expect", position, "digest"
                raise Invalid([document.problem(place, message)])
        rows = runner.run(test, config, begins)
        results.append(all(agrees for _, _, agrees in rows))
        if results[-1]:
            say(f"ok    {test.name}")
        else:
            say(f"FAIL  {document.problem(('tests', number), test.name)}")
            marked = (("" if agrees else "!", wish, got) for wish, got, agrees in rows)
            table(["", "EXPECTED", "ACTUAL"], marked, "    ")
    return results
