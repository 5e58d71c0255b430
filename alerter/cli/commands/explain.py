"""`alerter explain`"""

import argparse
import math
import textwrap
import time
from dataclasses import asdict
from datetime import tzinfo
from functools import partial
from typing import Any

from alerter.cli import ended, options
from alerter.cli.output import print_json, say, table
from alerter.config.site import Config
from alerter.core.json_fields import iso, job_json, known
from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.mail import Notice
from alerter.core.notices.next_step import next_step, until_judged
from alerter.core.notices.promises import with_waiting
from alerter.core.policy import Rule
from alerter.core.review.arrays import figure, levels
from alerter.core.review.use import Use, use_of
from alerter.core.rules.reasons import Detail
from alerter.core.units import show, span
from alerter.mail.entry import entry, full_time, holds, sparkline
from alerter.preview.diagnoses import diagnosis_json
from alerter.preview.explain import SHOWN, Explanation, Remembered, explain

_BARS = 40
_NOT_NOTICES = (EventKind.RECOVERED, EventKind.SNOOZED, EventKind.DIGEST)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    parser.add_argument("job", metavar="JOB", help="a raw id, or one like 70_2 or 80+1")
    parser.add_argument("--at", metavar="TIME", default="now", help=options.TIME)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Prints what is known of one job, and returns the exit status."""
    config, now = options.config_of(args), time.time()
    at = options.time_of(args.at, "--at", now, config.timezone)
    found = explain(config, args.job.strip(), at, now)
    if isinstance(found, Remembered):
        return _print_remembered(found, args.json, config.timezone)
    uses = use_of(found.judged.view, found.judged.slot, SHOWN)
    result = _result(found, uses, config)
    if args.json:
        print_json(result)
    else:
        _show(found, uses, result, config)
    return options.report(found.judged.failures)


def _print_remembered(found: Remembered, as_json: bool, zone: tzinfo) -> int:
    if as_json:
        totals = {"totals": ended.totals(found.ended_job), "diagnosis": None}
        print_json(ended.result(found.ended_job, zone) | totals | _events(found.events, zone))
    else:
        ended.show_heading(found.ended_job, zone)
        _show_events(found.events, zone, has_ended=True)
        ended.show_totals(found.ended_job)
    return 0


def _result(found: Explanation, uses: list[Use], config: Config) -> dict[str, Any]:
    judged, zone = found.judged, config.timezone
    job, slot, reasons = judged.job, judged.slot, judged.reasons
    diagnosis = judged.evidence and judged.evidence.diagnosis

    def ahead(rule: Rule) -> str:
        if found.ended:
            return "nothing: the job has ended"
        when = partial(full_time, zone=zone)
        wait = until_judged(judged.applying[rule.name], slot, reasons, found.memory, when)
        return wait or next_step(
            job, slot, rule, config.policy, found.memory, judged.plan, judged.at, when
        )

    verdicts = [
        {
            "job": job.id,
            "rule": name,
            "verdict": judgement.verdict(slot),
            "reason": reasons.reason(judgement, slot),
            "comparisons": list(map(asdict, reasons.details(judgement.when, slot))),
            "next": ahead(judgement.rule),
        }
        for name, judgement in judged.applying.items()
    ]
    return {
        "at": iso(judged.at, zone),
        "job": job_json(job, zone),
        "use": [
            {
                "metric": use.metric.name,
                "node": use.node.name,
                "gpu": use.gpu and use.gpu.index,
                "mean": known(use.mean),
                "peak": known(use.peak),
            }
            for use in uses
        ],
        "verdicts": verdicts,
        "diagnosis": diagnosis and diagnosis_json(job, diagnosis, zone),
        "totals": found.ended_job and ended.totals(found.ended_job),
        **_events(found.events, zone),
    }


def _events(events: list[Event], zone: tzinfo) -> dict[str, Any]:
    every = [
        {
            "at": iso(event.at, zone),
            "rule": event.rule,
            "step": event.step + 1,
            "what": event.what,
            "detail": event.detail,
            "reason": event.reason,
        }
        for event in events
    ]
    notices = [each for each in every if each["what"] not in _NOT_NOTICES]
    return {"notices": notices, "events": every}


def _show(found: Explanation, uses: list[Use], result: dict[str, Any], config: Config) -> None:
    job, zone, at = found.judged.job, config.timezone, found.judged.at
    end = f"ended {full_time(job.end or at, zone)}; " if found.ended else ""
    say(
        f"Job {job.label} ({job.name}) of {job.user}: {holds(job)}.",
        f"Started {full_time(job.start, zone)}; {end}run time {span(job.elapsed(at))}.",
    )
    if not found.ended:
        _show_judgement(found, uses, result, config)
        _show_events(found.events, zone, has_ended=False)
        return
    _show_events(found.events, zone, has_ended=True)
    if found.ended_job:
        ended.show_totals(found.ended_job)
    if uses and all(math.isnan(use.peak) for use in uses):
        say("", "The metric store has no samples from this job's end. They may have expired.")
        uses = []
    say("", "Today's rules, applied to its last moment. These are not the verdicts that it got:")
    _show_judgement(found, uses, result, config)


def _show_judgement(
    found: Explanation, uses: list[Use], result: dict[str, Any], config: Config
) -> None:
    """Prints the diagnosis, the use, and each rule's verdict."""
    job, zone, at = found.judged.job, config.timezone, found.judged.at
    if found.judged.evidence:
        notice = Notice(job, "", 0, found.judged.evidence)
        _show_diagnosis(
            notice if found.ended else with_waiting(notice, found.judged.view), at, zone
        )
    if uses:
        length = span(max(len(use.values) * use.interval for use in uses))
        say()
        table(
            ["", "", f"{length} to {full_time(uses[0].end, zone)}", ">mean", ">peak", ">of"],
            map(_row, uses),
            "  ",
        )
    for verdict in result["verdicts"]:
        objected = found.judged.slot in found.judged.applying[verdict["rule"]].objections
        outright = verdict["verdict"] == "exempt" or objected or job.suspended
        why = f" ({verdict['reason']})" if outright else ""
        say("", f"{verdict['rule']}: {verdict['verdict']}{why}")
        for comparison in verdict["comparisons"]:
            say(f"  {comparison['verdict']:8}{Detail(**comparison).words(coverage_below=101)}")
        if not found.ended:
            say(f"  Next: {verdict['next']}.")
    judged = {verdict["rule"] for verdict in result["verdicts"]}
    for name, rule in config.policy.rules.items():
        if name not in judged:
            gpuless = rule.when.needs_gpu and not any(node.gpus for node in job.nodes)
            why = "the job has no GPU" if gpuless else 'the job is outside its "match"'
            say("", f"{name}: does not apply, as {why}")


def _show_diagnosis(notice: Notice, at: float, zone: tzinfo) -> None:
    """Prints the diagnosis in the words of the mail."""
    worded = entry([notice], at, zone, "")
    cause = notice.evidence.cause
    say("", f"{cause or 'No cause is known'}: {worded.headline}.")
    edit = worded.edit and f"Next time: {worded.edit}"
    for text in filter(None, (worded.cause, worded.waiting, worded.remedy, edit)):
        say(
            *textwrap.wrap(
                text, 98, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
            )
        )


def _show_events(events: list[Event], zone: tzinfo, has_ended: bool) -> None:
    if has_ended:
        say("", "What was recorded:" if events else "No notice, digest or cancel was recorded.")
    else:
        say("", "So far:" if events else "No notice so far.")
    for event in events:
        what = "named in a digest to" if event.what is EventKind.DIGEST else event.what
        words = filter(None, (event.rule and f"{event.rule}:", what, event.detail))
        say(f"  {full_time(event.at, zone)}  {' '.join(words)}")
        if event.reason:
            say(f"    because {event.reason}")


def _row(use: Use) -> list[str]:
    full, kind = use.held or figure(use.peak) or 1, use.metric.kind
    bars = levels(use.values[:, None], _BARS)[0] / full
    gpu = "" if use.gpu is None else f" GPU {'?' if use.gpu.index is None else use.gpu.index}"
    return [
        use.metric.name,
        use.node.name + gpu,
        sparkline([figure(level) for level in bars.tolist()]),
        show(use.mean, kind),
        show(use.peak, kind),
        show(use.held, kind) if use.held else "",
    ]
