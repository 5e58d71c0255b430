"""What a channel or a site's command is told: a short text, and the same as JSON."""

import re
from collections import defaultdict
from datetime import tzinfo
from typing import Any

from msgspec import Struct, json

from alerter.config.site import Config
from alerter.core.memory.mail import (
    AnyMail,
    CancelledMail,
    DigestMail,
    Notice,
    NoticeMail,
    Summary,
    SummaryMail,
)
from alerter.core.memory.posts import Post
from alerter.core.policy import JOB
from alerter.core.text import counted, plain
from alerter.mail.compose import Composer
from alerter.mail.entry import Entry, entry, full_time
from alerter.mail.finding import diagnosis_of
from alerter.preview.diagnoses import diagnosis_json

_MOST_LINES = 10
_EDGE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"
# A chat makes a link of a bare name like example.org too.
_MARKUP_OR_LINK = re.compile(rf"[<>\[\]*`~|#&]|://|(?<=\w)\.(?=[^\W\d])|{_EDGE_UNDERSCORE}")


class Message(Struct, frozen=True):
    """These fields are public."""

    id: str
    cluster: str
    kind: str
    rule: str | None  # or the digest's name
    user: str | None
    account: str | None  # only for a digest by account
    text: str
    jobs: list[dict[str, Any]]

    def as_json(self) -> bytes:
        """One line of UTF-8."""
        return json.encode(self) + b"\n"


def message(key: str, about: AnyMail, config: Config) -> Message:
    """Words a post or a run as of the time when it was decided, so each try says the same."""
    zone, site, rule, account = config.timezone, config.web.url, None, None
    if isinstance(about, NoticeMail | CancelledMail):
        rule, lines = about.notices[0].rule, _job_lines(about, zone, site)
    elif isinstance(about, DigestMail):
        letter = about.data.letters[0]
        rule, account = letter.digest, letter.account if letter.overview else None
        period = f"{full_time(letter.since, zone)} to {full_time(letter.until, zone)}"
        jobs = f"{counted(letter.jobs, 'job')} of {inert(letter.subject)}"
        lines = [f"Digest {rule}: {jobs} ended from {period}.", letter.reason]
    elif isinstance(about, SummaryMail):
        lines = _summary_lines(about.data)
    else:
        # An alert quotes servers, addresses and a command's errors, which can hold a user's text.
        text = Composer(config).compose(about, about.created).text.strip()
        lines = [_MARKUP_OR_LINK.sub("·", text).replace("@", " at ")]
    jobs_json = [
        {
            "id": it.job.id,
            "label": it.job.label,
            "diagnosis": diagnosis_json(it.job, diagnosis_of(it.evidence), zone),
            "url": f"{site}/jobs/{it.job.id}" if site else None,
        }
        for it in about.notices
    ]
    text = f"[{config.cluster or 'alerter'}] " + "\n".join(lines)
    return Message(
        key, config.cluster, about.kind, rule, about.user or None, account, text, jobs_json
    )


def text_of(post: Post, config: Config) -> str:
    """The words that a post has in its channel."""
    if post.channel == JOB:
        return line_for_job(post.about.notices[0], post.about.created, config.timezone)
    return message(post.id, post.about, config).text


def inert(text: str) -> str:
    """A user's text, with a dot for each sign that could be a mention, a link or markup."""
    return re.sub(rf"[^\w ,+=-]|{_EDGE_UNDERSCORE}", "·", plain(text, 60))


def line_for_job(notice: Notice, now: float, zone: tzinfo, cancelling: bool = False) -> str:
    """The one line that a job's own output gets."""
    said = entry([notice], now, zone, "")
    found = f"job {notice.job.label} holds {said.holds}, but {said.observed}."
    if cancelling:
        return plain(f"alerter: {found} It is being cancelled under the rule {notice.rule}.")
    threat = _threat(said)
    return plain(f"alerter, {full_time(now, zone)}: {found}{threat} To stop it: {said.stop}")


def _threat(said: Entry) -> str:
    action = f" An automatic action may follow from {said.action_at}." if said.action_at else ""
    condition = f", if {said.cancel_if}" if said.cancel_if else ""
    cancel = f" It may be cancelled from {said.cancel_at}{condition}." if said.cancel_at else ""
    return action + cancel


def _job_lines(about: NoticeMail | CancelledMail, zone: tzinfo, site: str) -> list[str]:
    groups: dict[str, list[Notice]] = defaultdict(list)
    for notice in about.notices:
        groups[notice.job.array or notice.job.key].append(notice)
    cancelled = isinstance(about, CancelledMail)
    jobs = f"{counted(len(about.notices), 'job')} of {inert(about.user)}"
    verb = "cancelled" if cancelled else "found"
    lines = [f"Rule {about.notices[0].rule} {verb} {jobs} on {full_time(about.created, zone)}:"]
    for notices in list(groups.values())[:_MOST_LINES]:
        said = entry(notices, about.created, zone, site)
        name = f" ({inert(said.name)})" if said.name else ""
        tasks = f" and {counted(said.count - 1, 'more task')}" if said.count > 1 else ""
        cause = f" Cause: {found}." if (found := notices[0].evidence.cause) else ""
        threat = "" if cancelled else _threat(said)
        line = f"Job {said.example}{name}{tasks}: {said.headline}.{cause}{threat} {said.url}"
        lines.append(line.strip())
    if rest := sum(map(len, list(groups.values())[_MOST_LINES:])):
        lines.append(f"And {counted(rest, 'more job')}.")
    return lines


def _summary_lines(summary: Summary) -> list[str]:
    counts, shown = summary.counts, summary.low[:_MOST_LINES]
    lines = [f"Low use: {counts['low']:,} of {counted(counts['running'], 'running job')}."]
    lines += (
        f"Job {it.job} ({inert(it.name)}) of {inert(it.user)}, rule {it.rule}" for it in shown
    )
    if rest := summary.more + len(summary.low) - len(shown):
        lines.append(f"And {rest:,} more.")
    return lines
