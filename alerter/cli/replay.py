"""`alerter dry-run --since`"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from alerter.cli import digests, mails, options, report_text
from alerter.cli.output import print_json, progress_bar, say, table
from alerter.config.site import Config
from alerter.core.errors import Refusal
from alerter.core.json_fields import iso
from alerter.core.memory.events import Event, EventKind
from alerter.core.policy import OWNER
from alerter.core.text import counted
from alerter.core.units import DAY, number
from alerter.history.causes import CauseTotals, Followed, by_cause, of_each_job
from alerter.observation.observer import Observer
from alerter.observation.past import recall
from alerter.preview.replay import Outcome, replay
from alerter.schedulers.registry import open_source
from alerter.state.state import State

MOST_CYCLES = 600_000
_MOST_USERS = 20


def period(args: argparse.Namespace, configs: list[Config], now: float) -> tuple[float, float]:
    """The times of `--since` and `--until`. Raises Refusal if they are too far apart."""
    since = options.time_of(args.since, "--since", now, configs[0].timezone)
    until = options.time_of(args.until or "now", "--until", now, configs[0].timezone)
    if since >= until:
        raise Refusal("--since must be earlier than --until, which is now unless given")
    if until - since > (longest := MOST_CYCLES * min(each.every for each in configs)):
        raise Refusal(f"at this pace a replay covers at most {longest / DAY:.0f} days")
    return since, until


def run(args: argparse.Namespace, config: Config, now: float) -> int:
    """Replays the past, and prints what would have happened. Returns 1 if a source failed."""
    configs = [config, *([options.config_at(Path(args.against))] if args.against else [])]
    since, until = period(args, configs, now)
    with State(config.state, config.cluster) as state:
        past = recall(open_source(config.jobs), state, since - Observer(config).reach, until, now)
    outcomes = []
    with State(config.state, config.cluster) as state, progress_bar() as bar:
        for each, name in zip(configs, ("replaying", "and the old rules"), strict=False):
            task = bar.add_task(name, total=until - since)

            def progress(time: float, task: Any = task) -> None:
                bar.update(task, completed=time - since)

            outcomes.append(replay(each, past.runs, since, until, progress=progress, stored=state))
    result = _result(outcomes[0], config, since, until, worded=args.json or args.mail)
    if args.against:
        result["against"] = _difference(*outcomes)
    failures = {"jobs": past.error} | {it.failure: it.failure for it in outcomes}
    failures = {name: why for name, why in failures.items() if why}
    result["failures"] = list(failures.values())
    if args.json:
        print_json(result)
    else:
        _show(result)
        mails.show_in_full(result["mails"])
    return options.report(failures)


def _result(
    outcome: Outcome, config: Config, since: float, until: float, worded: bool
) -> dict[str, Any]:
    zone, jobs = config.timezone, outcome.jobs
    per_rule = Counter(rule for mail in outcome.mails for rule in {n.rule for n in mail.notices})
    unsent = [event for event in outcome.events if event.what is EventKind.SHADOW]
    shadows = Counter(event.rule for event in unsent)
    in_shadow = Counter(jobs[key].user for key in sorted({event.job for event in unsent}))
    return {
        "since": iso(since, zone),
        "until": iso(until, zone),
        "jobs": sum((job.end or until) > since for job in jobs.values()),
        "rules": {
            name: {
                "shadow": rule.shadow,
                "mails": per_rule[name],
                "shadow_notices": shadows[name],
                "flagged": sorted(jobs[key].id for key in outcome.flagged[name]),
                "went_on_to_work": sorted(jobs[key].id for key in outcome.worked[name]),
                "job_hours": {
                    verdict: round(cycles * config.every / 3600, 2)
                    for verdict, cycles in outcome.verdicts[name].items()
                },
            }
            for name, rule in config.policy.rules.items()
        },
        "causes": [each.as_json() for each in _causes(outcome, since, until)],
        "digests": digests.replayed([result for _, result in outcome.digests], config),
        "users": dict(_owners(outcome).most_common()),
        "shadow_users": dict(in_shadow.most_common()),
        "days": dict(Counter(iso(mail.created, zone)[:10] for mail in outcome.mails)),
        "cancels": [
            {"at": iso(e.at, zone), "job": jobs[e.job].id, "user": jobs[e.job].user, "rule": e.rule}
            for e in outcome.events
            if e.what in (EventKind.CANCELLED, EventKind.WOULD_CANCEL)
        ],
        "idle_gpu_hours": round(outcome.idle_gpu_hours, 2),
        "idle_core_hours": round(outcome.idle_core_hours, 2),
        "mails": mails.mails_json(((m.created, m) for m in outcome.mails if worded), config),
    }


def _causes(outcome: Outcome, since: float, until: float) -> list[CauseTotals]:
    events: dict[str, list[Event]] = defaultdict(list)
    for event in outcome.events:
        events[event.job].append(event)

    def follow(key: str) -> Followed:
        return Followed(events[key], outcome.jobs[key].end or until)

    return by_cause(of_each_job(outcome.log, follow, since, until))


def _owners(outcome: Outcome) -> Counter[str]:
    return Counter(mail.user for mail in outcome.mails if OWNER in mail.to)


def _difference(new: Outcome, old: Outcome) -> dict[str, Any]:
    now, before = _owners(new), _owners(old)
    return {
        "mails_before": len(old.mails),
        "newly_mailed": sorted(now.keys() - before.keys()),
        "no_longer_mailed": sorted(before.keys() - now.keys()),
    }


def _show(result: dict[str, Any]) -> None:
    total, users = sum(result["days"].values()), result["users"]
    say(
        f"{counted(result['jobs'], 'job')} ran from {result['since']} to {result['until']}.",
        f"{counted(total, 'mail')} would have gone out, reaching {counted(len(users), 'owner')}.",
        f"At stake: {number(result['idle_gpu_hours'])} GPU-hours and "
        f"{number(result['idle_core_hours'])} core-hours were held while found low.",
        "",
    )
    header = ["RULE", ">MAILS", ">JOBS FLAGGED", ">WENT ON TO WORK", ">CANCELS", ">UNKNOWN"]
    table(header, (_rule_row(name, result) for name in result["rules"]))
    say("A flagged job that went on to work is a likely false alarm.")
    report_text.show_causes([CauseTotals(**each) for each in result["causes"]])
    digests.show_replayed(result["digests"])
    for header, counts in (
        (["USER", ">MAILS"], list(users.items())[:_MOST_USERS]),
        (["USER", ">JOBS FLAGGED IN SHADOW"], list(result["shadow_users"].items())[:_MOST_USERS]),
        (["DAY", ">MAILS"], result["days"].items()),
    ):
        if counts:
            say()
            table(header, counts)
    if result["cancels"]:
        say()
        table(
            ["WOULD CANCEL AT", "JOB", "USER", "RULE"], ([*c.values()] for c in result["cancels"])
        )
    if against := result.get("against"):
        say("", f"The old rules would have sent {counted(against['mails_before'], 'mail')}.")
        say(f"Newly mailed: {', '.join(against['newly_mailed']) or 'nobody'}")
        say(f"No longer mailed: {', '.join(against['no_longer_mailed']) or 'nobody'}")
    if result["failures"]:
        say("", "A source failed, so this replay is incomplete.")


def _rule_row(name: str, result: dict[str, Any]) -> list[object]:
    rule = result["rules"][name]
    hours = rule["job_hours"]
    due = sum(hours.get(verdict, 0) for verdict in ("low", "ok", "unknown"))
    blank = "nothing to judge" if any(hours.values()) else "matches no job"
    return [
        name,
        f"{rule['shadow_notices']} in shadow" if rule["shadow"] else rule["mails"],
        len(rule["flagged"]),
        len(rule["went_on_to_work"]),
        sum(cancel["rule"] == name for cancel in result["cancels"]),
        f"{hours['unknown'] / due:.0%}" if due else blank,
    ]
