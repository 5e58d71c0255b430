"""Picks from the log what concerns a period, a job or a user."""

import math
from collections.abc import Callable, Iterable
from functools import cache, partial

from msgspec.structs import replace

from alerter.core.job import Job
from alerter.core.memory.events import EventKind
from alerter.core.memory.log import LogEntry, LogKind
from alerter.core.selector import Selector, snoozed_names
from alerter.state import history, log
from alerter.state.state import State


def read_log(state: State, since: float, job: str = "", user: str = "") -> list[LogEntry]:
    """The entries since that time, the oldest first. `job` is a raw id, a label or an array's id.

    With a job or a user, an admin's command is among them only if it touched those jobs.
    """
    run_of = cache(partial(_run_of, state))
    logged = list(log.entries(state, since, math.inf, job, user))[::-1]
    others = (
        _with_names(entry, run_of)
        for entry in log.without_entries(state, since, math.inf)
        # A digest has one entry of its own, so the jobs that it named are not listed beside that.
        if job or entry.what != EventKind.DIGEST
    )
    found = sorted([*others, *logged], key=lambda entry: entry.at)
    if not (job or user):
        return found
    named = Selector({"job": [job]} if job else {})
    own = {
        index
        for index, entry in enumerate(found)
        if (entry.job or (entry.user and not job)) and user in ("", entry.user)
        if named.fits(_as_named(entry))
    }
    entries = (found[index] for index in own if found[index].job)
    jobs = [run_of(it.job) or _as_named(it) for it in {it.job: it for it in entries}.values()]
    if job and not jobs:
        jobs = [each for each in _runs_named(state, job) if user in ("", each.user)]

    def concerns(entry: LogEntry) -> bool:
        if entry.what == LogKind.RELEASED:
            return any(each.runs_at(entry.at) for each in jobs)
        if not entry.whom:
            return False
        key, value = entry.whom
        snooze = Selector({key: [value]})
        if any(snooze.fits(each) and _overlaps(entry, each) for each in jobs):
            return True
        if job:
            return not jobs and not user and snooze.fits(Job(job, job, "", 0, ()))
        if key == "job":
            runs = (state.runs_named(name).values() for name in snoozed_names(key, value))
            return any(versions[-1][1].user == user for each in runs for versions in each)
        return key == "user" and snooze.fits(Job("", "", user, 0, ()))

    return [entry for index, entry in enumerate(found) if index in own or concerns(entry)]


def _overlaps(entry: LogEntry, job: Job) -> bool:
    """Whether a snooze was in force, or was lifted, while the job ran."""
    return entry.at <= (job.end or math.inf) and job.start <= (entry.until or entry.at)


def _run_of(state: State, key: str) -> Job | None:
    """The job with this key, from the daemon's own record or else from the history."""
    if versions := state.runs_named(key.rpartition("@")[0]).get(key):
        return versions[-1][1]
    ended = history.run_of(state, key)
    return ended.job() if ended else None


def _runs_named(state: State, name: str) -> Iterable[Job]:
    if runs := state.runs_named(name):
        return (versions[-1][1] for versions in runs.values())
    ended = history.named(state, name, math.inf)
    return [ended.job()] if ended else []


def _as_named(entry: LogEntry) -> Job:
    """A job with only the names and the start that the entry gives it."""
    job_id, _, start = entry.job.rpartition("@")
    array = entry.label.partition("_")[0].partition(".")[0]
    return Job(job_id, entry.label, entry.user, int(start or 0), (), array=array)


def _with_names(entry: LogEntry, run_of: Callable[[str], Job | None]) -> LogEntry:
    """An event has only its job's key, so the label and the owner are looked up."""
    if not entry.job:
        return entry
    if job := run_of(entry.job):
        return replace(entry, label=job.label, user=job.user)
    return replace(entry, label=entry.job.rpartition("@")[0])
