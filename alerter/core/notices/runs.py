"""The safeguards of a site's own command, and what is recorded and told of its outcome."""

import hashlib
import shlex

from msgspec.structs import replace

from alerter.core.memory.alerts import RunFailed
from alerter.core.memory.events import EventKind
from alerter.core.memory.mail import AnyMail
from alerter.core.memory.posts import Run, RunOutcome
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices.outbox import tell_admins
from alerter.core.notices.plan import Plan, Situation
from alerter.core.policy import Policy
from alerter.core.units import DAY, HOUR


def new(template: tuple[str, ...], about: AnyMail, once_for: str, now: float) -> Run:
    """A run of the command for a notice or a letter. `once_for` and the command fix its id."""
    label = about.notices[0].job.label if about.notices else ""
    command = tuple(word.replace("{job}", label).replace("{user}", about.user) for word in template)
    return Run(run_id(template, once_for), command, about, now)


def run_id(template: tuple[str, ...], once_for: str) -> str:
    """The id of this command's one run for that job or period."""
    return hashlib.sha256(repr((once_for, template)).encode()).hexdigest()[:24]


def room(policy: Policy, memory: Memory, now: float) -> int:
    """How many more commands this hour allows. Failed ones count."""
    started = (run for run in memory.runs.values() if run.outcome is not RunOutcome.WAITING)
    return policy.runs_per_hour - sum(now - run.at < HOUR for run in started)


def follow_up(situation: Situation, plan: Plan) -> None:
    """Plans the digests' runs that wait, settles those that a crash cut off, and drops old ones."""
    policy, memory, now = situation.policy, situation.memory, situation.now
    free = room(policy, memory, now)
    for key, run in memory.runs.items():
        if run.outcome is RunOutcome.STARTED:
            why = "alerter stopped while it ran, so its outcome is unknown"
            finish(run, why, policy, plan.changes, now)
        elif run.outcome is not RunOutcome.WAITING:
            listed = any(it.job.key in situation.view.roster.slots for it in run.about.notices)
            if now - run.at > DAY and not listed and not situation.view.listing_error:
                plan.changes.runs[key] = None
        elif not policy.allow_run:
            plan.changes.runs[key] = None
            only_record(run, plan.changes, now)
        elif len(plan.run) < free and not plan.tripped:
            plan.run.append(run)


def only_record(run: Run, changes: Changes, now: float) -> None:
    """Records a run that is not allowed."""
    changes.record_all(run.about, EventKind.WOULD_RUN, now, shlex.join(run.command))


def start(run: Run, memory: Memory, now: float) -> Changes:
    """What is stored just before the command starts. Its ladder moves on, whatever the outcome."""
    changes = Changes(runs={run.id: replace(run, at=now, outcome=RunOutcome.STARTED)})
    for notice in run.about.notices:
        changes.tracks[notice.track] = replace(
            memory.tracks[notice.track], step=notice.step + 1, clock=now
        )
    return changes


def finish(run: Run, failure: str, policy: Policy, changes: Changes, now: float) -> None:
    """Records how a started command ended. Admins hear of a failure, which is not tried again."""
    changes.runs[run.id] = replace(run, outcome=RunOutcome.FAILED if failure else RunOutcome.DONE)
    command = shlex.join(run.command)
    if failure:
        changes.record_all(run.about, EventKind.RUN_FAILED, now, f"{command}: {failure}")
        tell_admins(RunFailed(command, run.about.user, failure), policy, changes, now)
    else:
        changes.record_all(run.about, EventKind.RAN, now, command)
