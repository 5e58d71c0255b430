"""From a mail in the outbox to its words."""

import logging
import math
import quopri
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec

from alerter.config.document import Invalid, Problem
from alerter.config.site import Config
from alerter.core.memory.mail import AdminMail, DigestMail, Mail, Notice, NoticeMail, SummaryMail
from alerter.core.policy import OWNER
from alerter.core.schedule import Calendar
from alerter.core.text import plain
from alerter.mail.addresses import first_name
from alerter.mail.digest import section, template_of
from alerter.mail.entry import day_and_time, entry, full_time
from alerter.mail.templates import Templates

log = logging.getLogger(__name__)
_IN_FULL = 8  # entries; the rest get a line each
_MOST_ROWS = 24  # in all entries
_MOST_BYTES = 92_000  # of the bodies, as mail programs cut off what comes after 100 kB


@dataclass(frozen=True)
class Wording:
    """A mail's subject and its two bodies."""

    subject: str
    text: str
    html: str

    @property
    def size(self) -> int:
        """About how many bytes its bodies take on the wire."""
        return len(quopri.encodestring((self.text + self.html).encode(errors="replace")))


class Composer:
    """Words mails by the site's templates, or by ours."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.templates = Templates(config.templates)
        self._ours = Templates(None)

    def compose(self, mail: Mail, now: float) -> Wording:
        """Words a mail as it is sent at `now`. If a site's template fails, ours is used."""
        try:
            wording = self.compose_with(self.templates, mail, now)
        except Invalid as invalid:
            # A branch that `check` did not reach must not cost the notice.
            log.error("using the built-in template instead: %s", invalid)
            return self.compose_with(self._ours, mail, now)
        # A site's copy of an earlier admin template has no words for a topic that is newer.
        return wording if wording.text.strip() else self.compose_with(self._ours, mail, now)

    def compose_with(self, templates: Templates, mail: Mail, now: float) -> Wording:
        """Words a mail by these templates. Raises Invalid if one of them fails."""
        variables = self.variables(mail, mail.settled or now)
        stem = template_of(mail) if isinstance(mail, DigestMail) else mail.kind
        wording = _rendered(templates, stem, variables)
        while len(full := variables["entries"]) > 1 and wording.size > _MOST_BYTES:
            half = len(full) // 2
            variables |= {"entries": full[:half], "others": full[half:] + variables["others"]}
            wording = _rendered(templates, stem, variables)
        if isinstance(mail, NoticeMail) and templates.site:
            threats = {"cancel": self.config.allow_cancel, "action": self.config.allow_run}
            for what in (what for what, allowed in threats.items() if allowed):
                entries = variables["entries"] + variables["others"]
                times = {getattr(each, f"{what}_at") for each in entries}
                message = f"a warning must name the time of its {what}: print entry.{what}_at"
                for name, words in ("notice.txt", wording.text), ("notice.html", wording.html):
                    if not all(time in " ".join(words.split()) for time in times):
                        raise Invalid([Problem(templates.site / name, 1, 1, message)])
        return wording

    def variables(self, mail: Mail, now: float) -> dict[str, Any]:
        """The templates' variables. Their names are public."""
        zone, calendar = self.config.timezone, self.config.policy.calendar
        groups: dict[str, list[Notice]] = defaultdict(list)
        for notice in mail.notices:
            groups[notice.job.array or notice.job.key].append(notice)
        ordered = sorted(groups.values(), key=_urgency)
        rows = _MOST_ROWS // min(max(len(ordered), 1), _IN_FULL)
        entries = [entry(notices, now, zone, self.config.web.url, rows) for notices in ordered]
        again = _next_mail(mail.notices, now, calendar)
        data: dict[str, Any] = {}
        if isinstance(mail, DigestMail):
            data = {"digests": [section(letter, zone) for letter in mail.data.letters]}
        elif isinstance(mail, AdminMail | SummaryMail):
            data = msgspec.to_builtins(mail.data)
        return data | {
            "cluster": self.config.cluster,
            "user": plain(mail.user),
            "name": first_name(mail.user) if mail.user else "",
            "to_owner": OWNER in mail.to,
            "count": sum(each.count for each in entries),
            "entries": entries[:_IN_FULL],
            "others": entries[_IN_FULL:],
            "again": day_and_time(again, now, zone) if again else "",
            "site": self.config.web.url,
            "contact": self._contact(),
            "when": lambda time: full_time(time, zone),
        }

    def _contact(self) -> str:
        """The address at which an owner reaches a person."""
        if not (mail := self.config.mail):
            return ""
        return mail.reply_to[1] if mail.reply_to else next(iter(mail.admins), mail.sender[1])


def _rendered(templates: Templates, stem: str, variables: dict[str, Any]) -> Wording:
    subject, text = (templates.render(f"{stem}{end}", variables) for end in PARTS[:2])
    subject = plain(" ".join(subject.split()), 200)
    html = templates.render(f"{stem}.html", variables | {"subject": subject, "text": text})
    return Wording(subject, text, html)


def _next_mail(notices: list[Notice], now: float, calendar: Calendar) -> float | None:
    """When the owner hears of these jobs again, unless a time limit or a cancel comes first."""
    times = {
        again: calendar.next_open(now + again) for again in {it.again for it in notices} if again
    }

    def comes(notice: Notice, at: float) -> bool:
        job, cancel = notice.job, math.inf if notice.wait is None else now + notice.wait
        return at < cancel and not job.limit - job.elapsed(now) <= at - now

    coming = (times[it.again] for it in notices if it.again and comes(it, times[it.again]))
    return min(coming, default=None)


PARTS = (".subject.txt", ".txt", ".html")


def _urgency(notices: list[Notice]) -> tuple[bool, bool, int, int]:
    job = notices[0].job
    no_cancel = all(notice.wait is None for notice in notices)
    no_action = all(notice.run_wait is None for notice in notices)
    return no_cancel, no_cancel and no_action, -job.gpus, -job.cpus * len(notices)
