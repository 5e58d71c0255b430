"""`alerter jobs`"""

import argparse
import time
from typing import Any

from alerter.cli import options
from alerter.cli.output import print_json, say, table
from alerter.core.json_fields import running_jobs_json
from alerter.core.text import plain
from alerter.core.units import Kind, number, show, size
from alerter.observation.observer import Observer
from alerter.schedulers.registry import restored_source


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Prints the jobs as the scheduler lists them."""
    config, now = options.config_of(args).without_rules(), time.time()
    observer = Observer(config)
    observer.add(restored_source(config).listing(now))
    observer.measure(now)
    view = observer.view(None, now)
    # A saved listing may come from a clock that is ahead of ours.
    latest = max((now, *(job.start for job in view.roster if job.end is None)))
    jobs = running_jobs_json(view, latest, config.timezone)
    if args.json:
        print_json({"jobs": jobs})
    elif jobs:
        header = ["JOB", "USER", "NAME", "NODES", ">CORES USED", ">MEMORY USED", ">GPUS", ">BUSY"]
        table(header, map(_row, jobs))
    else:
        say("No job is running.")
    return options.report(view.failures)


def _row(job: dict[str, Any]) -> list[str]:
    nodes, (cores, mem, gpu) = job["nodes"], job["use"].values()
    held = sum(node["mem_bytes"] or 0 for node in nodes)
    return [
        job["label"],
        job["user"],
        plain(job["name"], 24),
        nodes[0]["name"] + (f" +{len(nodes) - 1}" if len(nodes) > 1 else ""),
        f"{'?' if cores is None else number(cores)} of {sum(node['cores'] for node in nodes):g}",
        ("?" if mem is None else size(mem)) + (f" of {size(held)}" if held else ""),
        str(job["gpus"] or ""),
        "" if not job["gpus"] else "?" if gpu is None else show(gpu, Kind.PERCENT),
    ]
