"""Measures alerter on a simulated cluster, and prints a Markdown table."""

import argparse
import logging
import os
import platform
import re
import shutil
import tempfile
import time
from importlib import import_module
from pathlib import Path

from bench.figures import progress

# Each is a module with `rows(folder, size)`, which yields a figures.Row for each measure.
# `folder` is empty and is removed afterwards. `size` has the options `jobs` and `days`.
PARTS = (
    "slurm",
    "fetch",
    "due",
    "scale",
    "week",
    "replay",
    "tune",
    "queue",
    "history",
    "trend",
    "web",
)


def _arguments():
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--jobs", type=int, default=10_000, help="the targets are for 10000")
    parser.add_argument("--days", type=float, default=7, help="of the replay")
    args = parser.parse_args()
    args.parts = args.parts or list(PARTS)
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}: choose from {', '.join(PARTS)}")
    if args.jobs < 100 or args.jobs % 100 or not args.days >= 0.1:
        parser.error("--jobs is a multiple of 100, and --days at least 0.1")
    if {"fetch", "due", "replay", "tune"} & set(args.parts) and not shutil.which("influxd"):
        parser.error("fetch, due, replay and tune need InfluxDB 1.x: influxd is not on the PATH")
    return args


def main():
    args = _arguments()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}"
    print(f"{args.jobs:,} simulated jobs; {machine}; Python {platform.python_version()}.\n")
    print("| Measure | Result | Target | Behind it (CPU is server + client) |\n|---|---|---|---|")
    for part in args.parts:
        # A part that runs a command turns on its log, which would list each mail of the next.
        logging.getLogger("alerter").setLevel(logging.WARNING)
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="alerter-bench-") as folder:
            for row in import_module(f"bench.{part}").rows(Path(folder), args):
                print(row, flush=True)
        progress(f"{part} took {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
