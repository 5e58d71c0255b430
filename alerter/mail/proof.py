"""Tries a site's templates before any mail depends on them."""

from msgspec.structs import replace

from alerter.config.document import Invalid, Problem
from alerter.config.site import Config
from alerter.core.errors import likely
from alerter.core.job import Gpu, Job, Node
from alerter.core.memory import alerts
from alerter.core.memory.diagnosis import Cause, Diagnosis, Need, Part, Resource
from alerter.core.memory.evidence import Evidence, Strip
from alerter.core.memory.mail import (
    AdminMail,
    CancelledMail,
    LowJob,
    Mail,
    Notice,
    NoticeMail,
    Summary,
    SummaryMail,
)
from alerter.core.policy import ADMINS, OWNER
from alerter.core.units import GIB, HOUR, Kind
from alerter.mail.compose import Composer
from alerter.mail.digest_samples import digest_samples
from alerter.mail.templates import Templates


def problems_of(config: Config) -> list[Problem]:
    """The mistakes in the site's templates."""
    if not config.templates:
        return []
    composer = Composer(config)
    if found := composer.templates.compile_all():
        return found
    ours = Templates(None).environment.list_templates()
    sources = [path for path in config.templates.iterdir() if path.is_file()]
    mentioned = "".join(path.read_text(errors="replace") for path in sources)
    for path in sources:
        used = path.name in ours or path.name in mentioned
        if not used and not path.name.startswith(".") and path.suffix in (".txt", ".html", ".j2"):
            message = f"no mail uses a template of this name. {likely(path.name, ours)}"
            found.append(Problem(path, 1, 1, message))
    for mail in samples():
        try:
            composer.compose_with(composer.templates, mail, 2 * HOUR)
        except Invalid as invalid:
            found += invalid.problems
    return found


def warnings_of(config: Config) -> list[str]:
    """A warning if the site's notice lacks a command's time. Call it after `problems_of`."""
    if not (config.templates and config.allow_run):
        return []
    composer = Composer(config)
    mail = next(each for each in samples() if isinstance(each, NoticeMail))
    notices = [replace(notice, run_wait=HOUR / 2) for notice in mail.notices]
    try:
        composer.compose_with(composer.templates, replace(mail, notices=notices), 2 * HOUR)
    except Invalid as invalid:
        instead = "Until then, such a warning is sent with the built-in template"
        return [f"{it.file}: {it.message}. {instead}" for it in invalid.problems]
    return []


def samples() -> list[Mail]:
    """Made-up mails of every kind, which reach the branches of the built-in templates."""
    node = Node("gpu1", 8, 8, 64 * GIB, (Gpu(0), Gpu(1)))
    job = Job(
        "7",
        "7",
        "user",
        0,
        (node,),
        name="train",
        time_limit=24 * HOUR,
        submitted="tres_per_job=gres/gpu:2",
    )
    strips = [
        Strip("gpu1", i, [90.0 * i, None], 100, 90.0 * i, 90.0 * i, not i, GIB) for i in (0, 1)
    ]
    findings = ["max(gpu.util) < 1% over 1h on any gpu: measured 0% to 90%"]
    diagnosis = Diagnosis(
        Resource.GPU,
        Cause.TOO_MANY_GPUS,
        "cause",
        "remedy",
        [Part("gpu1", 0)],
        0,
        True,
        Need(gpus=1),
    )
    evidence = Evidence(
        0, HOUR, findings, "gpu.util", Kind.PERCENT, shown=HOUR, strips=strips, parts=3,
        low_parts=2, mean=45, peak=45, cores_mean=1, mem_peak=GIB, diagnosis=diagnosis,
    )  # fmt: skip
    full = Notice(job, "idle-gpu", 0, evidence, "advice", HOUR, HOUR, HOUR)
    bare = Notice(job, "request", 0, Evidence(0, 0, ["cpus_per_gpu > 2: is 4"]))
    tasks = [replace(job, id=str(i), label=f"9_{i}", array="9") for i in (1, 2)]
    others = [replace(job, id=str(i), label=str(i)) for i in range(10, 20)]
    many = [replace(full, job=each) for each in tasks + others]
    mails: list[Mail] = [
        kind(to=to, created=0, user="user", notices=notices)
        for kind in (NoticeMail, CancelledMail)
        for to, notices in (((OWNER,), [full]), ((ADMINS,), [bare]), ((OWNER,), many))
    ]
    counts = dict.fromkeys(("running", "low", "ok", "young", "exempt", "unknown", "unmatched"), 1)
    summary = Summary(counts, [LowJob("7", "user", "name", 1, 1, "rule", "reason")], 1)
    mails.append(SummaryMail(summary, to=(ADMINS,), created=0))
    mails += digest_samples()
    topics: list[alerts.Alert] = [
        alerts.BreakerTripped(0, "gpu.util", 2, 3, 2),
        alerts.BreakerTripped(0, "gpu.util", 2, 9, 2, only_these=True),
        alerts.SourceDown("jobs", 0, "why"),
        alerts.RuleBlind("rule", 0, 1, 1, {"why": 1}),
        alerts.MailRefused("user", {"user@example.edu": "550"}),
        alerts.CardsCrossed(["gpu1"]),
        alerts.ChannelFailed("chat", "why"),
        alerts.RunFailed("command", "user", "why"),
        alerts.CancelFailed("7", "user", "why"),
    ]
    return mails + [AdminMail(alert, to=(ADMINS,), created=0) for alert in topics]
