"""Does the scheduler answer, and does it show everybody's jobs?"""

import os
import pwd
import re
from collections.abc import Sequence
from contextlib import suppress

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.text import counted
from alerter.process import output
from alerter.setup.check_result import CheckResult, fault, ok
from alerter.setup.scheduler import slurm_config

_FIXES = {
    r"expired": "Put a new token there. It is read at each use, so renew it from a timer.",
    r"secret|environment variable": "Let the account that runs alerter read the secret.",
    r"\b(401|403|511)\b|token|login": 'Check the token or the login under "jobs".',
    r"(?i)certificate": 'Name the certificate of your authority in "ca_file".',
    r"cannot run": 'Put it on the PATH of alerter, or name another "source" under "jobs".',
    r"answer within": 'See that the scheduler is up, or raise "timeout" under "jobs".',
}
_PRIVILEGE = (
    "Make the account that alerter uses an operator: "
    "sacctmgr add user NAME account=ACCOUNT adminlevel=Operator"
)


def unreachable(failure: Failure) -> CheckResult:
    fixes = (fix for sign, fix in _FIXES.items() if re.search(sign, str(failure)))
    other = 'See that the scheduler is up, and check the settings under "jobs".'
    return fault("jobs", str(failure), next(fixes, other))


def visible(section: JobsSection, listed: Sequence[Job]) -> CheckResult:
    running = [job for job in listed if job.end is None]
    users = {job.user for job in listed}
    seen = f"{counted(len(running), 'job')} of {counted(len({j.user for j in running}), 'user')}"
    # Slurm hides other users' jobs without a word. Seeing two users' proves that it does not.
    if len(users) < 2:
        if _private(section, users):
            text = f"Slurm has PrivateData=jobs, so this account sees only its own: {seen}"
            return fault("jobs", text, _PRIVILEGE)
        if section.url:
            text = f"{section.source} shows {seen}. If others run, PrivateData=jobs hides them"
            return fault("jobs", text, _PRIVILEGE, grave=False)
    if not running:
        text = f"{section.source} answers, and shows no running job"
        return fault("jobs", text, "Start one: several checks need it.", grave=False)
    return ok("jobs", f"{section.source} shows {seen}")


def _private(section: JobsSection, users: set[str]) -> bool:
    account = str(os.geteuid())
    with suppress(KeyError):
        account = pwd.getpwuid(os.geteuid()).pw_name
    if os.geteuid() == 0 or users - {account}:
        return False
    config = slurm_config(section)
    if "jobs" not in config.get("PrivateData", "").split(","):
        return False
    with suppress(Failure):
        command = ["sacctmgr", "-nP", "show", "user", f"name={account}", "format=AdminLevel"]
        if b"".join(output(command, section.timeout)).strip() in (b"Operator", b"Administrator"):
            return False
    return f"({os.geteuid()})" not in config.get("SlurmUser", "")
