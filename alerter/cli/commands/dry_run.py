"""`alerter dry-run`: shows what one cycle would do, or replays the past."""

import argparse
import logging
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from alerter.channels.message import text_of
from alerter.cli import digests, mails, options, replay
from alerter.cli.output import print_json, say, table
from alerter.config.site import Config
from alerter.core.errors import Failure, Refusal
from alerter.core.job import Job
from alerter.core.json_fields import iso
from alerter.core.memory.tracks import track_key
from alerter.core.policy import titled
from alerter.core.rules.counts import count, count_causes, count_jobs
from alerter.core.rules.reasons import Reasons
from alerter.core.text import counted
from alerter.core.verdict import EXEMPT, UNKNOWN, YOUNG
from alerter.preview.diagnoses import diagnosis_json, leading_evidence
from alerter.preview.dry_run import Preview, preview
from alerter.preview.names import unmatched_entries
from alerter.schedulers.registry import restored_source

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    when = parser.add_mutually_exclusive_group()
    when.add_argument("--at", metavar="TIME", help=f"judge as at this time: {options.TIME}")
    when.add_argument("--since", metavar="TIME", help="replay from this time, from empty state")
    parser.add_argument("--until", metavar="TIME", help="where the replay ends; default: now")
    parser.add_argument("--against", metavar="OLD.yaml", help="compare the replay with other rules")
    parser.add_argument("--mail", action="store_true", help="print each mail in full")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Prints the preview or the replay. Returns 1 if a source failed."""
    config, now = options.config_of(args), time.time()
    if args.since is not None:
        status = replay.run(args, config, now)
        since = options.time_of(args.since, "--since", now, config.timezone)
        _warn_of_names(config, _jobs_since(config, since, now), since)
        return status
    if args.until or args.against:
        raise Refusal("--until and --against belong to a replay: add --since TIME")
    at = now if args.at is None else options.time_of(args.at, "--at", now, config.timezone)
    found = preview(config, at, now)
    result, roster = _result(found, config), found.view.roster
    judged = [[roster[slot] for slot in roster.slots.values()]]
    jobs = judged if at == now else chain(judged, _jobs_since(config, now, now))
    result["warnings"] = [] if found.view.listing_error else _warn_of_names(config, jobs, at)
    if args.json:
        print_json(result)
    else:
        _show(result)
        digests.show_if_due(result["digests"])
        mails.show_in_full(result["mails"] if args.mail else [])
        for name, digest in result["digests"].items():
            if args.mail and digest["mails"]:
                say("", f"If digest {name} were due now:")
                mails.show_in_full(digest["mails"])
    return options.report(found.failures)


def _jobs_since(config: Config, since: float, now: float) -> Iterator[list[Job]]:
    """Yields the listed jobs, and then those in accounting. Each is fetched only if needed."""
    source = restored_source(config)
    yield source.listing(now)
    if since < now:
        with suppress(Failure):  # A site need not have accounting.
            yield source.past(since, now)


def _warn_of_names(config: Config, jobs: Iterable[Sequence[Job]], at: float) -> list[str]:
    """Logs and returns a warning for each name under `match` or `except` that no job has."""
    try:
        warnings = unmatched_entries(config, jobs, at)
    except Failure as failure:
        warnings = [f'the names under "match" and "except" are not checked: {failure}']
    for warning in warnings:
        log.warning("%s", warning)
    return warnings


def _result(found: Preview, config: Config) -> dict[str, Any]:
    plan, roster, reasons = found.plan, found.view.roster, Reasons(found.view, found.at)
    slots = sorted(roster.slots.values(), key=lambda slot: roster[slot].order)
    verdicts = [
        {
            "job": roster[slot].id,
            "label": roster[slot].label,
            "user": roster[slot].user,
            "rule": name,
            "verdict": judgement.verdict(slot),
            "reason": reasons.reason(judgement, slot),
            "held": plan.held.get(track_key(roster[slot].key, name)),
        }
        for slot in slots
        for name, judgement in plan.judgements.items()
        if judgement.verdict(slot)
    ]
    return {
        "at": iso(found.at, config.timezone),
        "jobs": count_jobs(plan.judgements, roster, found.at),
        "rules": {
            name: {
                "counts": count(judgement.verdicts),
                "causes": {
                    it: count_causes(judgement, it, reasons) for it in (UNKNOWN, YOUNG, EXEMPT)
                },
                "shadow": judgement.rule.shadow,
            }
            for name, judgement in plan.judgements.items()
        },
        "verdicts": verdicts,
        "diagnoses": {
            roster[slot].id: diagnosis_json(roster[slot], evidence.diagnosis, config.timezone)
            for slot in slots
            if (evidence := leading_evidence(roster[slot], slot, plan, found.reviews))
            if evidence.diagnosis
        },
        "mails": mails.mails_json(((found.at, mail) for mail in found.mails), config),
        "cancels": [{"job": it.notice.job.id, "rule": it.notice.rule} for it in plan.cancel],
        "posts": [
            {"channel": it.channel, "text": text_of(it, config)}
            for it in plan.changes.posts.values()
            if it
        ],
        "runs": [list(it.command) for it in plan.run],
        "digests": digests.if_due_json(found.digests_if_due, config),
        "breaker": plan.tripped,
        "failures": list(found.failures.values()),
    }


def _show(result: dict[str, Any]) -> None:
    jobs = result["jobs"]
    say(
        f"{counted(jobs['running'], 'job')} running at {result['at']}: "
        f"{jobs['low'] + jobs['ok']} judged ({jobs['low']} low, {jobs['ok']} ok), "
        f"{jobs['young']} young, {jobs['exempt']} exempt, {jobs['unknown']} unknown, "
        f"{jobs['unmatched']} under no rule."
    )
    for name, rule in result["rules"].items():
        counts = ", ".join(f"{many} {verdict}" for verdict, many in rule["counts"].items())
        found = counts if any(rule["counts"].values()) else "matches no job"
        say("", f"{titled(name, rule['shadow'])}: {found}")
        for verdict, causes in rule["causes"].items():
            for cause, many in causes.items():
                say(f"  {many} {verdict}: {cause}")
    if low := [each for each in result["verdicts"] if each["verdict"] == "low"]:
        say()
        rows = (_row(each, result["diagnoses"].get(each["job"], {})) for each in low)
        table(["JOB", "USER", "RULE", "CAUSE", "FOUND"], rows)
    say()
    if result["breaker"]:
        say('Many jobs fell idle together, so the breaker holds notices: see "alerter release".')
    for cancel in result["cancels"]:
        say(f"Would cancel job {cancel['job']} under {cancel['rule']}.")
    for command in result["runs"]:
        say(f"Would run: {shlex.join(command)}")
    for post in result["posts"]:
        say(f"Would notify {post['channel']}: {' '.join(post['text'].splitlines()[:2])}")
    for mail in result["mails"]:
        say(f"Would mail {mails.recipients(mail)}: {mail['subject']}")
    if not result["mails"]:
        say('No mail is due. "alerter explain JOB" says why not.' if low else "No mail is due.")


def _row(verdict: dict[str, Any], diagnosis: dict[str, Any]) -> list[str]:
    cause = diagnosis.get("cause") or ""
    held = f" (waits: {verdict['held']})" if verdict["held"] else ""
    return [verdict["label"], verdict["user"], verdict["rule"], cause, verdict["reason"] + held]
