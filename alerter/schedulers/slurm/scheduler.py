"""Slurm as a `Scheduler`: the one entry to this folder."""

import os
import pwd
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain

from alerter.config.jobs import LOCAL_SLURM, JobsSection
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.accounting import Accounting, AccountingParser, data_lines
from alerter.schedulers.scheduler import HiddenJobs, SavedListing, Scheduler
from alerter.schedulers.slurm import sacct, sacct_json
from alerter.schedulers.slurm.accounting import SacctAccounting
from alerter.schedulers.slurm.commands import SlurmCommands
from alerter.schedulers.slurm.listing import SqueueReader
from alerter.schedulers.slurm.notify import ask_helper
from alerter.schedulers.slurm.programs import output
from alerter.schedulers.slurm.pyslurm import PyslurmSource
from alerter.schedulers.slurm.rest.slurmrestd import SlurmrestdSource
from alerter.schedulers.slurm.rest.slurmweb import SlurmWebSource
from alerter.schedulers.slurm.squeue.source import SqueueSource
from alerter.schedulers.threads import ThreadsPerCore

_MAKE_OPERATOR = (
    "Make the account that alerter uses an operator: "
    "sacctmgr add user NAME account=ACCOUNT adminlevel=Operator"
)


class Slurm(Scheduler):
    """Slurm, through its programs, pyslurm, slurmrestd or Slurm-web."""

    name = "slurm"
    sources = {
        "slurm": SqueueSource,
        "pyslurm": PyslurmSource,
        "slurmrestd": SlurmrestdSource,
        "slurm-web": SlurmWebSource,
    }
    commands = SlurmCommands()
    accounting_format = 'the output of "sacct -P"'

    def saved_listing(self, section: JobsSection) -> SavedListing:
        return _SavedJson(section)

    def accounting(self, config: Config, threads: ThreadsPerCore) -> Accounting | None:
        chosen = config.history.sacct
        wanted = config.jobs.source in LOCAL_SLURM if chosen is None else chosen
        return SacctAccounting(config, threads) if wanted else None

    def parser_for(
        self, head: Sequence[str], columns: str, config: Config, threads: ThreadsPerCore
    ) -> tuple[AccountingParser, int] | None:
        for number, line in enumerate(head):
            if sacct.is_header(line):
                return sacct.SacctParser(sacct.names_of(line), config.timezone, threads), number
        if not columns:
            return None
        names = sacct.names_of(columns)
        if all(line.endswith("|") and line.count("|") >= len(names) for line in data_lines(head)):
            names.append("")  # sacct -p ends each line with a separator
        return sacct.SacctParser(names, config.timezone, threads), 0

    def import_advice(self, head: Sequence[str]) -> str:
        if any("|" in line for line in data_lines(head)):
            return "it has no header: name its columns, as in --columns JobID,User,Start,..."
        return ""

    def cluster_name(self, section: JobsSection) -> str:
        return _slurm_config(section).get("ClusterName", "")

    def why_no_notify(self, section: JobsSection) -> str:
        if section.notify_socket:
            try:
                ask_helper(section.notify_socket, "", section.timeout)  # It names no job.
            except Failure as failure:
                return str(failure)
            return ""
        if not section.can_notify:
            return super().why_no_notify(section)
        if os.geteuid() == 0 or f"({os.geteuid()})" in _slurm_config(section).get("SlurmUser", ""):
            return ""
        return "Slurm lets only root and SlurmUser write to a job's output, and not an operator"

    def hidden_jobs(
        self, section: JobsSection, users: Collection[str], seen: str
    ) -> HiddenJobs | None:
        # Slurm hides other users' jobs without a word. Jobs of two users prove that it does not.
        if len(users) >= 2:
            return None
        if _shows_only_our_jobs(section, users):
            text = f"Slurm has PrivateData=jobs, so this account sees only its own: {seen}"
            return HiddenJobs(text, _MAKE_OPERATOR, certain=True)
        if section.url:
            text = f"{section.source} shows {seen}. If others run, PrivateData=jobs hides them"
            return HiddenJobs(text, _MAKE_OPERATOR, certain=False)
        return None


class _SavedJson:
    """A saved reply of `squeue --json`, `sacct --json` or slurmrestd."""

    def __init__(self, section: JobsSection) -> None:
        self._section, self._reader = section, SqueueReader(section)

    def recognises(self, first: bytes) -> bool:
        return first.removeprefix(BOM_UTF8).lstrip().startswith(b"{") and b'"jobs"' in first

    def read(self, first: bytes, rest: Iterable[bytes], saved_at: float) -> list[Job]:
        if re.search(rb'"allocation_nodes"\s*:', first[:20_000]):
            return sacct_json.read(chain([first], rest), self._section)
        return self._reader.read(chain([first], rest))


def _slurm_config(section: JobsSection) -> dict[str, str]:
    """Returns Slurm's settings, or nothing where scontrol is not at hand or fails."""
    if section.source not in LOCAL_SLURM:
        return {}
    try:
        text = b"".join(output(["scontrol", "show", "config"], section.timeout))
    except Failure:
        return {}
    return dict(re.findall(r"^(\w+) *= (.*)$", text.decode(errors="replace"), re.MULTILINE))


def _shows_only_our_jobs(section: JobsSection, users: Collection[str]) -> bool:
    account = str(os.geteuid())
    with suppress(KeyError):
        account = pwd.getpwuid(os.geteuid()).pw_name
    if os.geteuid() == 0 or any(user != account for user in users):
        return False
    config = _slurm_config(section)
    if "jobs" not in config.get("PrivateData", "").split(","):
        return False
    with suppress(Failure):
        command = ["sacctmgr", "-nP", "show", "user", f"name={account}", "format=AdminLevel"]
        if b"".join(output(command, section.timeout)).strip() in (b"Operator", b"Administrator"):
            return False
    return f"({os.geteuid()})" not in config.get("SlurmUser", "")
