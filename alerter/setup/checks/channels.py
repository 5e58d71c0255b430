"""Checks the channels, without posting to any."""

from collections.abc import Iterator

from alerter.channels.registry import KINDS
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.policy import JOB
from alerter.schedulers.registry import scheduler_behind
from alerter.setup.check_result import CheckResult, fault, ok


def usable(config: Config) -> Iterator[CheckResult]:
    """Checks that each channel's URL can be read, and that `notify: job` is allowed."""
    for name, section in config.channels.items():
        try:
            KINDS[section.kind].check(section)
        except Failure as failure:
            yield fault("channels", f"{name}: {failure}", 'Correct it under "channels".')
        else:
            yield ok("channels", f"{name} has a usable URL. Nothing was posted to it")
    if any(JOB in step.notify for rule in config.policy.rules.values() for step in rule.steps):
        if why := scheduler_behind(config.jobs.source).why_no_notify(config.jobs):
            fix = (
                'Drop "notify: job", or on Slurm set up the helper of docs/guide/channels.md and '
                'name it in "notify_socket". Other steps work without it.'
            )
            yield fault("channels", f'"notify: job" will fail: {why}', fix, grave=False)
        else:
            yield ok("channels", "a line can be written to a job's output")
