"""A digest's letter in words, for the templates."""

from dataclasses import dataclass
from datetime import datetime, tzinfo

from alerter.core.digests.worst import SEEN
from alerter.core.ended_job import EndedJob
from alerter.core.memory.diagnosis import Cause
from alerter.core.memory.letters import Letter, SimilarJobs
from alerter.core.memory.mail import DigestMail
from alerter.core.review.sizing import WORKING_GPU
from alerter.core.text import counted, plain
from alerter.core.totals import HOURS_OF, ResourceHours
from alerter.core.units import DAY, number, size, span
from alerter.mail.costs import cost_sentence, energy_sentence
from alerter.mail.overview import OverviewWords, overview_words

_UNITS = {"cpu": "CPU-hours", "gpu": "GPU-hours", "zero": "GPU-hours", "mem": "GB-hours of memory"}
_WHY = {
    "cpu": "Idle cores keep other jobs waiting, and a smaller job starts sooner.",
    "gpu": "Idle GPUs keep other jobs waiting, and a smaller job starts sooner.",
    "mem": "Memory that one job holds is lost to the others, and a smaller job starts sooner.",
    "time": "A job with a closer time limit fits into more gaps, and so starts sooner.",
}
# A notice describes a job up to the time when it was sent, and these say no more than that.
_CAUSES = {
    Cause.IDLE_SESSION: "an interactive session had been left open",
    Cause.PAUSES: "it worked in bursts, with long pauses",
    Cause.PART_STOPPED: "a part of it had stopped, and the rest went on",
    Cause.SPINNING: "its GPUs looked busy, but seemed only to wait",
    Cause.NEVER_STARTED: "it had done no work since its start",
    Cause.STOPPED: "it had stopped working, but had not ended",
    Cause.FIRST_NODE_ONLY: "only one of its nodes had worked",
    Cause.TOO_MANY_GPUS: "it held more GPUs than it used",
    Cause.CPU_PHASE: "it kept its GPUs while only its CPUs worked",
    Cause.GPU_NOT_USED: "its program ran on the CPUs, and had not used a GPU",
    Cause.STARVED: "its cores were too busy to keep its GPUs at work",
    Cause.SERIAL: "it used about one of its cores",
    Cause.EXCESS_MEMORY: "it had asked for far more memory than it used",
}


@dataclass(frozen=True)
class Row:
    """One entry of a letter: a job, or several that are alike."""

    id: str  # of the worst, where several jobs are alike
    name: str
    count: int
    found: str
    used: float  # 0 to 1
    request: str
    user: str
    cause: str  # in words


@dataclass(frozen=True)
class Section:
    """One digest's part of a mail."""

    name: str
    period: str
    headline: str
    observed: str
    unmeasured: str
    cost: str
    energy: str
    times: int
    rows: list[Row]
    why: str
    advice: str
    reason: str
    overview: OverviewWords | None  # only in a mail about an account


def template_of(mail: DigestMail) -> str:
    """The name of the mail's templates, without their endings.

    A mail about an account has its own, as a site's `digest` templates speak of one user.
    """
    return "digest-account" if mail.data.letters[0].overview else mail.kind


def section(letter: Letter, zone: tzinfo) -> Section:
    """Puts a letter into words, with its dates in that zone."""
    hours, about = letter.hours, letter.about
    clock = " %H:%M" if letter.until - letter.since < 3 * DAY else ""
    last = letter.until - 1 if letter.calendar_month else letter.until  # the month's last day
    since, until = (datetime.fromtimestamp(each, zone) for each in (letter.since, last))
    period = " to ".join(f"{it:%a} {it.day} {it:%b{clock}}" for it in (since, until))
    gap = round(hours.unmeasured) and f"{number(hours.unmeasured)} of those hours"
    headline, observed = _findings(hours, about)
    if letter.partial:
        # A site's templates may not know that a letter can be about only some of a user's jobs.
        account = f"account {plain(letter.account, 80)}"
        headline, observed = f"{headline} in {account}", f"and ran under {account} {observed}"
    # A user who is told of memory or of time limits would not know which hours are meant.
    shows_costs = bool(letter.overview) or about not in ("mem", "time")
    return Section(
        name=letter.digest,
        period=period,
        headline=headline,
        observed=observed,
        unmeasured=f"We have no data on {gap}, and do not count them as idle." if gap else "",
        cost=cost_sentence(letter.costs) if shows_costs else "",
        energy=energy_sentence(letter.costs) if shows_costs else "",
        times=letter.times,
        rows=[_row(similar, about) for similar in letter.worst],
        why=_WHY.get(about, _WHY["gpu"]),
        advice=letter.advice,
        reason=letter.reason,
        overview=overview_words(letter, period, zone),
    )


def _findings(hours: ResourceHours, about: str) -> tuple[str, str]:
    if about == "time":
        used = f"used {number(hours.util or 0)}% of the time that they asked for"
        return (
            (f"jobs {used}", used)
            if hours.held
            else ("no time limit to judge", "had no time limit to judge")
        )
    held, idle = f"{number(hours.held)} {_UNITS[about]}", number(hours.idle)
    if not hours.measured:
        return f"{held} held", f"held {held}"
    if about == "zero":
        return (
            f"{idle} GPU-hours on GPUs that did no work",
            f"held {held}. Of these, {idle} were on GPUs that averaged under 1% over a whole job",
        )
    fate = "lay above what they needed at their peak" if about == "mem" else "went unused"
    return f"{idle} of {held} unused", f"held {held}, of which {idle} {fate}"


def _row(similar: SimilarJobs, about: str) -> Row:
    job, hours = similar.worst, similar.hours
    used, found = 1 - hours.idle / hours.measured, _use_of(job, about)
    if about != "time":
        found += f"; {number(hours.idle)} {_UNITS[about].split()[0]} unused"
        found += " in all" if similar.count > 1 else ""
    return Row(
        plain(job.label or job.id),
        plain(job.name, 40),
        similar.count,
        found,
        used,
        _ask(similar, about),
        plain(job.user, 40),
        _CAUSES[similar.cause] if similar.cause else "",
    )


def _use_of(job: EndedJob, about: str) -> str:
    """What one job used. It speaks of the whole run only if nearly all of that was measured."""
    run = span(job.seconds)
    if about == "time":
        return f"ran for {run} of a limit of {span(job.time_limit)}"
    hours = HOURS_OF["gpu" if about == "zero" else about](job)
    whole = hours.measured >= SEEN * hours.held
    if about == "mem":
        time = run if whole else f"the measured {span(job.mem_measured)} of its {run}"
        return f"peaked at {size(job.mem_peak)} of {size(job.mem)} in {time}"
    held = counted(job.cores, "core") if about == "cpu" else counted(job.gpus, "GPU")
    use = f"{number(hours.util or 0)}%"
    if not whole:
        measured = f"{number(hours.measured)} {_UNITS[about]} that were measured"
        return f"held {held} for {run}, and used {use} of the {measured}"
    if about == "cpu":
        return f"used {number(job.cpu_used / job.cpu_measured)} of {held} for {run}"
    # A burst of work vanishes in the mean of a long run.
    had_burst = job.idle_gpus == job.gpus and job.gpu_peak >= WORKING_GPU
    if job.idle_gpus and not had_burst:
        return f"left {job.idle_gpus} of {held} idle for {run}"
    return f"used {held} at {use} for {run}"


def _ask(similar: SimilarJobs, about: str) -> str:
    if similar.enough is None:
        return ""
    if about == "time":
        return f"a time limit of {span(similar.enough)}"
    if about == "mem":
        return f"{size(similar.enough)} of memory"
    if about == "cpu":
        return counted(similar.enough, "core")
    return (
        counted(similar.enough, "GPU")
        if similar.enough
        else "no GPU, or check that the program finds it"
    )
