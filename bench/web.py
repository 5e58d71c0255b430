"""Cycles while clients browse without pause. Pages and cycles share one interpreter."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from random import Random
from statistics import median
from unittest.mock import patch

import requests

from alerter.metrics.stores.registry import STORES
from alerter.service.health import Health
from alerter.web.server import Server
from bench.cluster import MINUTE, MONDAY, Cluster
from bench.figures import Row, own_process, progress
from bench.generated import GeneratedReplies, GeneratedStore
from bench.site import Site, configure
from tests.support.servers import free_port, wait_for

_CLIENTS, _CYCLES = 20, 3
_PATHS = [
    "/",
    "/?verdict=low&sort=-gpus",
    "/?sort=user&page={page}",
    "/jobs/{job}",
    "/jobs/{job}?period=job",
    "/nodes?page={page}",
    "/reports",
    "/health",
    "/api/jobs",
    "/api/jobs/{job}/metrics?period=6h",
]


def _browse(url, jobs, folder):
    """Until there is a file `stop`. Returns each answer's seconds, infinite if it was "busy"."""

    def client(number):
        random, session, waits = Random(number), requests.Session(), []
        for turn in count(number):
            path = _PATHS[turn % len(_PATHS)]
            path = path.format(job=random.choice(jobs), page=random.randint(1, 40))
            began = time.monotonic()
            reply = session.get(url + path, timeout=120)
            if reply.status_code != 503:
                reply.raise_for_status()
            waits.append(time.monotonic() - began if reply.ok else math.inf)
            (folder / "browsing").touch()
            if (folder / "stop").exists():
                return waits

    with ThreadPoolExecutor(_CLIENTS) as pool:
        return [wait for waits in pool.map(client, range(_CLIENTS)) for wait in waits]


def _cycles(site, server):
    """The seconds that each took, back to back, with `squeue` and the copy for the pages."""
    for _ in range(_CYCLES):
        began = time.monotonic()
        site.turn(MINUTE)
        server.publish(site.cycle.latest)
        yield time.monotonic() - began


def _measure(folder, jobs):
    port, cluster = free_port(), Cluster(jobs)
    site = Site(configure(folder, more=f"web: {{listen: {port}}}\n"), cluster, MONDAY)
    site.cache.reader.store = GeneratedStore(cluster)
    site.warm_up()
    site.cache.reader.store = GeneratedReplies(site.cache.section, cluster)
    with (
        patch.dict(STORES, influx=lambda section: GeneratedReplies(section, cluster)),
        closing(Server(site.cycle.config, Health())) as server,
        own_process() as clients,
    ):
        quiet = list(_cycles(site, server))
        progress(f"{_CLIENTS} clients browse")
        ids = [run.id for run in cluster.runs(site.now)]
        browsing = clients.submit(_browse, f"http://127.0.0.1:{port}", ids, folder)
        try:
            wait_for(lambda: browsing.done() or (folder / "browsing").exists(), 180)
            busy = list(_cycles(site, server))
        finally:
            (folder / "stop").touch()
        return site.cycle.config.every, quiet, busy, browsing.result()


def rows(folder, size):
    progress(f"a cold start with {size.jobs:,} jobs")
    every, quiet, busy, waits = _measure(folder, size.jobs)
    missed = sum(took > every for took in busy)
    detail = (
        f"the longest took {max(busy):.1f} s of its {every:.0f} s; the median "
        f"{median(busy) / median(quiet):.1f}x that with no client; {len(waits):,} answers, "
        f"half within {median(waits):.1f} s, {waits.count(math.inf)} turned away"
    )
    measure = f"Cycles that miss their turn while {_CLIENTS} clients browse"
    yield Row(measure, f"{missed} of {len(busy)}", "none", not missed, detail)
