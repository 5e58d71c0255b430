"""The safeguards of a site's own command, and what is recorded and told of its outcome."""

import hashlib
import shlex

from msgspec.structs import replace

from alerter.core.job import Job
from alerter.core.memory.alerts import RunFailed
from alerter.core.memory.events import EventKind
from alerter.core.memory.mail import AnyMail, DigestMail, Notice
from alerter.core.memory.posts import Run, RunOutcome
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices.outbox import tell_admins
from alerter.core.notices.plan import Plan, Situation
from alerter.core.policy import Policy
from alerter.core.units import DAY, HOUR


def new(template: tuple[str, ...], about: AnyMail, once_for: str, now: float) -> Run:
    """A run of the command for a notice or a letter. `once_for` and the command fix its id."""
    return Run(run_id(template, once_for), _filled_in(template, about), about, now)


def _filled_in(template: tuple[str, ...], about: AnyMail) -> tuple[str, ...]:
    label = about.notices[0].job.label if about.notices else ""
    return tuple(word.replace("{job}", label).replace("{user}", about.user) for word in template)


def run_id(template: tuple[str, ...], once_for: str) -> str:
    """The id of this command's one run for that job or period."""
    return hashlib.sha256(repr((once_for, template)).encode()).hexdigest()[:24]


def room(policy: Policy, memory: Memory, now: float) -> int:
    """How many more commands this hour allows. Failed ones count."""
    started = (run for run in memory.runs.values() if run.outcome is not RunOutcome.WAITING)
    return policy.runs_per_hour - sum(now - run.at < HOUR for run in started)


def making_room(memory: Memory, planned: list[Run], now: float) -> dict[str, Job]:
    """By key: the jobs that a command is expected to take out of the way of waiting jobs.

    Once such a job is cancelled, it counts as any cancelled job does.
    """
    return {
        notice.job.key: notice.job
        for run in (*memory.runs.values(), *planned)
        if 0 <= now - run.at < run.makes_room_for
        for notice in run.about.notices
        if notice.job.key not in memory.cancels and not _led_nowhere(run, notice, memory)
    }


def _led_nowhere(run: Run, notice: Notice, memory: Memory) -> bool:
    """Whether the command has failed, and no cancel is to follow it."""
    track = memory.open.get(notice.track)
    return run.outcome is RunOutcome.FAILED and not (track and track.deadline)


def follow_up(situation: Situation, plan: Plan) -> None:
    """Plans the digests' runs that wait, settles those that a crash cut off, and drops old ones."""
    policy, memory, now = situation.policy, situation.memory, situation.now
    free = room(policy, memory, now)
    for key, run in memory.runs.items():
        if run.outcome is RunOutcome.STARTED:
            why = "alerter stopped while it ran, so its outcome is unknown"
            finish(run, why, policy, plan.changes, now)
        elif run.outcome is not RunOutcome.WAITING:
            # A track outlives its job by a day, in case the job was only missing from a listing.
            slots, notices = situation.view.roster.slots, run.about.notices
            known = any(it.job.key in slots or it.track in memory.tracks for it in notices)
            if now - run.at > DAY and not known and not situation.view.listing_error:
                plan.changes.runs[key] = None
        elif not policy.allow_run or not _still_in_its_digest(run, policy):
            plan.changes.runs[key] = None
            only_record(run, plan.changes, now)
        elif len(plan.run) < free and not plan.tripped:
            plan.run.append(run)


def _still_in_its_digest(run: Run, policy: Policy) -> bool:
    """Whether a digest that is not in shadow still has the command of a run that waits."""
    assert isinstance(run.about, DigestMail)  # a ladder's run is stored only when it starts
    digest = policy.digests.get(run.about.data.letters[0].digest)
    steps = digest.steps if digest and not digest.shadow else ()
    return any(_filled_in(step.run, run.about) == run.command for step in steps)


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
