"""The whole of rules.yaml, and the policy that it states."""

import re
import shutil
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator
from tzlocal import get_localzone

from alerter.config.addressmap import AddressMap, load_map
from alerter.config.addresstable import Kind
from alerter.config.channels import ChannelSection
from alerter.config.digests import DigestSection
from alerter.config.document import Document
from alerter.config.entries import Entry, never_matching
from alerter.config.fields import (
    Count,
    File,
    Flag,
    Many,
    Misplaced,
    Period,
    Reader,
    Section,
    Share,
    Size,
    context_of,
    reads,
    text_of,
)
from alerter.config.history import HistorySection
from alerter.config.jobs import JobsSection
from alerter.config.mail import MailSection
from alerter.config.metrics import POLLED, MetricsSection
from alerter.config.prices import PricesSection
from alerter.config.rules import DefaultsSection, RuleSection
from alerter.config.web import WebSection
from alerter.core import units
from alerter.core.condition import WHOLE_JOB
from alerter.core.policy import ADMINS, JOB, SPONSOR, Breaker, Policy, Watchdog
from alerter.core.schedule import Calendar
from alerter.core.units import DAY, GIB, HOUR, MINUTE

MOST_INTERVALS = 100_000  # in one window


def _zone(value: Any, info: ValidationInfo) -> tzinfo:
    name = value if value is None else text_of(value)
    try:
        zone = get_localzone() if name is None else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        # ZoneInfo looks for a file of that name, so it fails on another letter case.
        known = {each.lower(): each for each in available_timezones()} if name else {}
        if (name or "").lower() not in known:
            which = f'unknown time zone "{name}"' if name else "the host's time zone is unclear"
            raise ValueError(f"{which}: write one like timezone: Europe/Oslo") from None
        zone = ZoneInfo(known[(name or "").lower()])
    context_of(info).zone = zone
    return zone


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("expected one line of text")
    return text


class BreakerSection(Section):
    """When to hold notices, because many users' jobs fell idle together."""

    enabled: Flag = True
    """Use the breaker."""
    share: Share = 0.5
    """More than this share of the busy jobs fell idle."""
    users: Count = 10
    """Those jobs belong to at least this many users."""
    within: Period = 10 * MINUTE
    """They fell idle within this time."""
    idle: Share = 0.05
    """A job is idle with no GPU above this, or no node above this share of its cores."""


class WatchdogSection(Section):
    """When to tell admins that alerter lacks data."""

    unknown: Share = 0.5
    """A rule cannot judge more than this share of its jobs."""
    unknown_for: Period = HOUR
    """How long `unknown` must be exceeded."""
    down_for: Period = 15 * MINUTE
    """How long a source must have failed."""


class Config(Section):
    """The whole of `rules.yaml`."""

    # Keys are validated in this order. `rules` needs `timezone` and `metrics` before it.
    include: Many[File] = []
    """Files with settings that several clusters share. This file's own values win."""
    cluster: Annotated[str, reads(_one_line, "text")] = ""
    """The name in subjects and reports. It is part of each job's identity, so do not change it."""
    every: Period = MINUTE
    """The time between cycles."""
    state: File = Field(default_factory=lambda: Path("alerter.db"))
    """The state file: what was sent, the outbox and the history."""
    retention: Period = 90 * DAY
    """How long the allocations of ended jobs are kept, for `explain` and replay."""
    cache_limit: Size = 8 * GIB
    """Rules that need a larger cache are refused."""
    timezone: Annotated[tzinfo, Reader(_zone, kind="zone")] = UTC
    """For mails, sending hours and dates, such as `Europe/Oslo`. Default: the host's."""
    jobs: JobsSection
    """The scheduler."""
    metrics: Many[MetricsSection] = []
    """The metric sources."""
    mail: MailSection | None = None
    """The relay and addresses. `alerter run` needs it."""
    web: WebSection = Field(default_factory=WebSection)
    """The pages and monitoring."""
    history: HistorySection = Field(default_factory=HistorySection)
    """Ended jobs."""
    prices: PricesSection | None = None
    """What an hour costs, for reports and digests."""
    allow_cancel: Flag = False
    """Let steps cancel jobs. While false, a cancel is only recorded."""
    cancels_per_hour: Count = 10
    """The most cancels to try in an hour."""
    allow_run: Flag = False
    """Let steps start commands. While false, a command is only recorded."""
    runs_per_hour: Count = 10
    """The most commands to start in an hour."""
    run_timeout: Period = MINUTE
    """The time after which a command is killed."""
    channels: dict[str, ChannelSection] = {}
    """Webhooks and chats, by name."""
    breaker: BreakerSection = Field(default_factory=BreakerSection)
    """The guard against outages."""
    watchdog: WatchdogSection = Field(default_factory=WatchdogSection)
    """Mail about missing data."""
    defaults: DefaultsSection = Field(default_factory=DefaultsSection.model_construct)
    """Settings for every rule."""
    rules: dict[str, RuleSection] = {}
    """The rules, by name."""
    digests: dict[str, DigestSection] = {}
    """The digests, by name."""

    _document: Document | None = PrivateAttr(None)

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        # These defaults depend on the host and on the file's folder, so their readers must run.
        return {"timezone": None, "state": "alerter.db"} | super().prepared(data)

    @model_validator(mode="after")
    def _check_sections_together(self) -> Self:
        if self.allow_cancel and self.jobs.source == "slurm-web":
            message = 'Slurm-web cannot cancel a job: use "source: slurmrestd" under "jobs"'
            raise Misplaced(message, "allow_cancel")
        for name in self.channels:
            if name.lower() == JOB or not re.fullmatch(r"[\w.-]+", name):
                message = f'a channel\'s name is one word, and not "{JOB}", which is built in'
                raise Misplaced(message, "channels", name)
        if self.mail and self.mail.summary and not (self.mail.admins or self.policy.admin_channels):
            raise Misplaced('a summary goes to "admins": name them', "mail", "summary")
        for name, rule in self.policy.rules.items():
            if not name or not name.isprintable():
                raise Misplaced("a rule's name is one line of text", "rules", name)
            for number, step in enumerate(self.rules[name].steps):
                self._require_addresses(step.mail, "rules", name, "steps", number, "mail")
            for measure in rule.measures():
                for source in self.metrics:
                    most = MOST_INTERVALS * source.interval
                    if (
                        measure.metric.collected in source.series
                        and most < measure.window < WHOLE_JOB
                    ):
                        message = (
                            f"with a sample every {units.span(source.interval)}, a window is at "
                            f'most {units.span(most)}: shorten it, or raise "interval"'
                        )
                        raise Misplaced(message, "rules", name, "when")
        for name, digest in self.policy.digests.items():
            if not name or not name.isprintable():
                raise Misplaced("a digest's name is one line of text", "digests", name)
            if digest.over > self.history.retention:
                message = 'the history does not reach so far: raise "retention" under "history"'
                raise Misplaced(message, "digests", name, "over")
            for number, each in enumerate(digest.steps):
                self._require_addresses(each.to, "digests", name, "steps", number, "mail")
        return self

    def _require_addresses(self, to: Sequence[str], *at: str | int) -> None:
        for role, key in (ADMINS, "admins"), (SPONSOR, "sponsors"):
            if role in to and not getattr(self.mail, key, None):
                raise Misplaced(f'this step mails "{role}", so set "{key}" under "mail"', *at)

    @property
    def templates(self) -> Path | None:
        """The folder of the site's own templates, if it has one."""
        return self.mail.templates if self.mail else None

    @cached_property
    def policy(self) -> Policy:
        """All that `decide` needs from the file, with the defaults applied."""
        mail, breaker = self.mail or MailSection.model_construct(), self.breaker
        return Policy(
            cluster=self.cluster,
            rules={
                name: self.rules[name].rule(name, self.defaults)
                for name in self._rules_in_unless_order()
            },
            calendar=Calendar(self.timezone, tuple(mail.hours), frozenset(mail.days_off)),
            at_most_every=mail.at_most_every,
            allow_cancel=self.allow_cancel,
            cancels_per_hour=self.cancels_per_hour,
            allow_run=self.allow_run,
            runs_per_hour=self.runs_per_hour,
            channels=frozenset(self.channels),
            admin_channels=tuple(name for name, it in self.channels.items() if it.admins),
            breaker=Breaker(breaker.share, breaker.users, breaker.within, 100 * breaker.idle)
            if breaker.enabled
            else None,
            watchdog=Watchdog(**dict(self.watchdog)),
            summary=tuple(mail.summary),
            has_admins=bool(mail.admins),
            prices=self.prices.prices() if self.prices else None,
            job_addresses=mail.job_address,
            digests={name: it.digest(name, self.defaults) for name, it in self.digests.items()},
        )

    def set_origin(self, document: Document) -> None:
        """Remembers the file that this was read from, so that a warning can name its line."""
        self._document = document

    def address_maps(self) -> list[AddressMap]:
        """Reads the maps of users and of sponsors that are set. Raises Refusal if one is unfit."""
        if self.mail is None:
            return []
        paths: dict[Kind, Path | None] = {"user": self.mail.map, "account": self.mail.sponsors}
        return [load_map(path, kind) for kind, path in paths.items() if path]

    def entries(self) -> list[Entry]:
        """Lists every entry of `match` and `except`, in the defaults, rules and digests."""
        found = [
            Entry(section, ("defaults", "except", number), '"except" of "defaults"', self._document)
            for number, section in enumerate(self.defaults.exceptions)
        ]
        for kind, owners in ("rule", self.rules), ("digest", self.digests):
            for name, owner in owners.items():
                for key, sections in ("match", owner.match), ("except", owner.exceptions):
                    title = f'"{key}" of {kind} "{name}"'
                    found += (
                        Entry(section, (f"{kind}s", name, key, number), title, self._document)
                        for number, section in enumerate(sections)
                    )
        return found

    def without_rules(self) -> "Config":
        """Returns a copy with no rules, digests or breaker, so that no window is fetched."""
        bare: dict[str, Any] = {
            "rules": {},
            "digests": {},
            "breaker": BreakerSection.model_construct(enabled=False),
        }
        fields = {name: getattr(self, name) for name in Config.model_fields}
        return Config.model_construct(**fields | bare)

    def _rules_in_unless_order(self) -> list[str]:
        graph = TopologicalSorter[str](dict.fromkeys(self.rules, ()))
        for name, rule in self.rules.items():
            graph.add(name, *rule.unless)
        try:
            return list(graph.static_order())
        except CycleError as error:
            circle = error.args[1]
            message = f'"unless" goes in a circle: {" -> ".join(circle)}. Remove one of them.'
            raise Misplaced(message, "rules", circle[0], "unless") from None

    def _warnings_of_steps(self) -> Iterator[str]:
        for name, rule in self.policy.rules.items():
            if not self.jobs.can_notify and any(JOB in step.notify for step in rule.steps):
                yield (
                    f'source "{self.jobs.source}" cannot write to a job\'s output, so '
                    f'"notify: job" does nothing in rule "{name}"'
                )
        rules, digests = self.policy.rules.values(), self.policy.digests.values()
        commands = [step.run for rule in rules for step in rule.steps]
        commands += (step.run for digest in digests for step in digest.steps)
        for program in sorted({command[0] for command in commands if command}):
            if not shutil.which(program):
                yield f'"run" names {program}, which is missing or not executable'
        if any(commands) and self.allow_run and self.mail and self.mail.folder:
            yield "mail in a folder warns nobody, so no command will be started"

    def warnings(self) -> list[str]:
        """Lists the settings that are valid, but probably not what the admin meant."""
        collected = {name for source in self.metrics for name in source.series}
        found = [
            f'no source collects {metric}, so rule "{name}" cannot tell'
            for name, rule in self.policy.rules.items()
            for metric in sorted({each.metric.collected for each in rule.measures()} - collected)
        ]
        found += [
            f'{source.source} is sampled once a cycle: raise its "interval" to that of "every"'
            for source in self.metrics
            if source.source in POLLED and source.interval < self.every
        ]
        found += self._warnings_of_steps()
        found += never_matching(self.entries(), time.time())
        found += (str(warning) for each in self.address_maps() for warning in each.warnings)
        if self.mail is None:
            found.append('there is no "mail" section, which "alerter run" needs')
        elif self.allow_cancel and self.mail.folder:
            found.append("mail in a folder warns nobody, so no job will be cancelled")
        elif self.allow_cancel and self.jobs.source == "file":
            found.append("jobs that are read from a file cannot be cancelled")
        return found
