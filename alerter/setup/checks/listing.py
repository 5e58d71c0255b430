"""Does the scheduler answer, and does it show everybody's jobs?"""

import re
from collections.abc import Sequence

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.text import counted
from alerter.schedulers.registry import scheduler_behind
from alerter.setup.check_result import CheckResult, fault, ok

_FIXES = {
    r"expired": "Put a new token there. It is read at each use, so renew it from a timer.",
    r"secret|environment variable": "Let the account that runs alerter read the secret.",
    r"\b(401|403|511)\b|token|login": 'Check the token or the login under "jobs".',
    r"(?i)certificate": 'Name the certificate of your authority in "ca_file".',
    r"cannot run": 'Put it on the PATH of alerter, or name another "source" under "jobs".',
    r"answer within": 'See that the scheduler is up, or raise "timeout" under "jobs".',
}


def unreachable(failure: Failure) -> CheckResult:
    """Reports a listing that failed, with the fix that its message suggests."""
    fixes = (fix for sign, fix in _FIXES.items() if re.search(sign, str(failure)))
    other = 'See that the scheduler is up, and check the settings under "jobs".'
    return fault("jobs", str(failure), next(fixes, other))


def visible(section: JobsSection, listed: Sequence[Job]) -> CheckResult:
    """Checks that jobs are listed, and that the scheduler does not hide other users' jobs."""
    running = [job for job in listed if job.end is None]
    users = {job.user for job in listed}
    seen = f"{counted(len(running), 'job')} of {counted(len({j.user for j in running}), 'user')}"
    if hidden := scheduler_behind(section.source).hidden_jobs(section, users, seen):
        return fault("jobs", hidden.text, hidden.fix, grave=hidden.certain)
    if not running:
        text = f"{section.source} answers, and shows no running job"
        return fault("jobs", text, "Start one: several checks need it.", grave=False)
    return ok("jobs", f"{section.source} shows {seen}")
