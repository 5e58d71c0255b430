"""`alerter log`: every notice, snooze and action, with the grounds that it had at the time."""

import argparse
import time
from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any

from alerter.cli import options
from alerter.cli.output import print_json, say, table
from alerter.core import job_ids
from alerter.core.errors import Refusal
from alerter.core.json_fields import iso
from alerter.core.memory.events import EventKind
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.log import LogEntry, LogKind, SentMail
from alerter.core.text import counted, plain
from alerter.history.log import read_log
from alerter.state import log
from alerter.state.state import State

_INDENT = " " * 14
_MAILS = EventKind.MAILED, EventKind.REFUSED
_DIGESTS = EventKind.DIGEST, LogKind.SHADOW_DIGEST


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.epilog = "It prints a line for each entry. With --job or --mail, it prints each in full."
    parser.add_argument("--since", metavar="TIME", help=f"{options.TIME}; default: all")
    parser.add_argument("--job", metavar="ID", help="a raw id, one like 70_2, or an array's id")
    parser.add_argument("--user", metavar="NAME")
    parser.add_argument("--mail", action="store_true", help="with the text that went out")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Prints the entries, the oldest first."""
    config = options.config_of(args)
    zone = config.timezone
    since = 0 if args.since is None else options.time_of(args.since, "--since", time.time(), zone)
    job, user = _name(args.job, "--job"), _name(args.user, "--user")
    if job and (len(job_ids.split(job)) > 1 or not set(job).isdisjoint("[]*?")):
        raise Refusal(f'--job: "{plain(job, 40)}" is not one id. Write one like 73, 70_2 or 70.')
    with State(config.state, config.cluster) as state:
        entries = read_log(state, since, job, user)
        in_full = args.json or args.mail or job
        mails = log.sent(state, (entry.mail for entry in entries if entry.mail and in_full))
    if args.json:
        print_json({"events": [_json(it, mails.get(it.mail), args.mail, zone) for it in entries]})
    elif not entries:
        say("The log has no such entry." if job or user or since else "The log is empty.")
    elif in_full:
        _show_in_full(entries, mails, args.mail, zone)
    else:
        rows = (
            [_time(it.at, zone), it.label, it.user, it.rule, it.what, _detail(it, zone)]
            for it in entries
        )
        table(["TIME", "JOB", "USER", "RULE", "WHAT", "DETAIL"], rows)
    return 0


def _name(given: str | None, option: str) -> str:
    """An empty name is refused, or a script's unset variable would show everybody's entries."""
    if given is None:
        return ""
    if not (name := plain(given).strip()):
        raise Refusal(f"{option} is empty")
    return name


def _json(entry: LogEntry, mail: SentMail | None, with_text: bool, zone: tzinfo) -> dict[str, Any]:
    found = {
        "at": iso(entry.at, zone),
        "job": entry.job.rpartition("@")[0] or None,
        "label": entry.label or None,
        "user": entry.user or None,
        "rule": entry.rule or None,
        "what": entry.what,
        "step": _step(entry),
        "detail": _detail(entry, zone),
        "rule_text": entry.rule_text or None,
        "evidence": entry.evidence and _evidence_json(entry.evidence, zone),
        "waiting_jobs": entry.waiting_jobs or None,
        "deadline": entry.deadline and iso(entry.deadline, zone),
        "action_at": entry.action_at and iso(entry.action_at, zone),
        "recipients": mail.recipients.split(", ")
        if mail and _sent_later(entry)
        else list(entry.recipients),
        "message_id": mail and mail.message_id,
        "by": entry.by or None,
        "until": entry.until and iso(entry.until, zone),
    }
    if with_text:
        found |= {"subject": mail and mail.subject, "text": mail and mail.text}
    return found


def _sent_later(entry: LogEntry) -> bool:
    """Whether the entry is written before its mail goes out, and so cannot hold the addresses."""
    return entry.what in (EventKind.CANCELLED, EventKind.DIGEST)


def _evidence_json(evidence: Evidence, zone: tzinfo) -> dict[str, Any]:
    measured = evidence.start < evidence.end
    idle_since = evidence.diagnosis and evidence.diagnosis.idle_since
    return {
        "findings": evidence.findings,
        "start": iso(evidence.start, zone) if measured else None,
        "end": iso(evidence.end, zone) if measured else None,
        "cause": evidence.cause,
        "idle_since": idle_since and iso(idle_since, zone),
        "metric": evidence.metric or None,
        "parts": [
            {key: getattr(it, key) for key in ("node", "gpu", "mean", "peak", "low")}
            for it in evidence.strips
        ],
    }


def _step(entry: LogEntry) -> int | None:
    """The number of a rule's step, from 1. Snoozes, recoveries and digests are no steps."""
    return entry.step + 1 if entry.evidence and entry.what not in _DIGESTS else None


def _time(at: float, zone: tzinfo) -> str:
    """With the year, as the log reaches back for years."""
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M %Z}"


def _detail(entry: LogEntry, zone: tzinfo) -> str:
    """What the kind of entry leaves unsaid: the recipients, who did it, or what went wrong."""
    if not entry.by:
        return entry.detail
    whom = plain(" ".join(entry.whom or ()), 200)
    until = f"until {_time(entry.until, zone)}" if entry.until else ""
    words = " ".join(filter(None, (whom, until, f"by {entry.by}")))
    return f"{words}: {entry.detail}" if entry.detail else words


def _show_in_full(
    entries: list[LogEntry], mails: Mapping[str, SentMail], with_text: bool, zone: tzinfo
) -> None:
    """A rule's settings are printed when they change, and a mail about several jobs once."""
    rules: dict[str, str] = {}
    shown: set[str] = set()
    for number, entry in enumerate(entries):
        if number:
            say()
        say(f"{_time(entry.at, zone)}  {_headline(entry, zone)}")
        fields = list(_grounds(entry, zone))
        if entry.rule_text and rules.get(entry.rule) != entry.rule_text:
            rules[entry.rule] = entry.rule_text
            fields.append(("Rule then", entry.rule_text.split(" | ")))
        if mail := mails.get(entry.mail):
            fields += [("Mail", [mail.subject]), ("Message-ID", [mail.message_id])]
            if _sent_later(entry):
                fields.append(("Sent to", [mail.recipients]))
        elif entry.mail and entry.what not in _MAILS:
            fields.append(("Mail", ["none has gone out"]))
        for name, (first, *more) in fields:
            say(f"  {name}:".ljust(len(_INDENT)) + first, *(_INDENT + line for line in more))
        if mail and with_text and mail.id not in shown:
            shown.add(mail.id)
            # The bar keeps a line of a mail from being read as a line of the log.
            say("", *(f"  | {line}".rstrip() for line in mail.text.splitlines()))


def _headline(entry: LogEntry, zone: tzinfo) -> str:
    job = entry.label and f"job {entry.label}"
    subject = " of ".join(filter(None, (job, entry.user)))
    what = " ".join(filter(None, (entry.what, _detail(entry, zone))))
    if entry.detail and not entry.by and entry.what not in (*_MAILS, EventKind.SNOOZED):
        what = f"{entry.what}: {entry.detail}"
    of_a_digest = entry.what in _DIGESTS or not (entry.job or entry.by)
    kind = "digest" if of_a_digest else "rule"
    step = f", step {number}" if (number := _step(entry)) else ""
    rule = f" ({kind} {entry.rule}{step})" if entry.rule else ""
    return f"{subject}: {what}{rule}" if subject else what + rule


def _grounds(entry: LogEntry, zone: tzinfo) -> Iterator[tuple[str, list[str]]]:
    if evidence := entry.evidence:
        if evidence.findings:
            yield "Because", evidence.findings
        if evidence.start < evidence.end:
            yield "Data", [f"from {_time(evidence.start, zone)} to {_time(evidence.end, zone)}"]
        if (diagnosis := evidence.diagnosis) and diagnosis.cause:
            yield "Cause", [f"{diagnosis.cause}. {diagnosis.happened}".strip()]
        if diagnosis and diagnosis.idle_from is not None:
            since = "since" if diagnosis.exact else "at least since"
            yield "Idle", [f"{since} {_time(diagnosis.idle_from, zone)}"]
    if entry.waiting_jobs:
        yield "Waiting", [f"{counted(entry.waiting_jobs, 'job')} of other users"]
    threats = ("a command", entry.action_at), ("a cancel", entry.deadline)
    if announced := [f"{what} from {_time(at, zone)}" for what, at in threats if at]:
        yield "Announced", announced
