"""A replay from a real InfluxDB, against the part of it that is fetching."""

from alerter.metrics.stores import influx
from alerter.preview.replay import replay
from bench.cluster import DAY, MEASUREMENTS, MINUTE, MONDAY, Cluster
from bench.figures import Meter, Row, progress
from bench.server import serving
from bench.site import configure


class _Metered(influx.InfluxStore):
    def __init__(self, section, meter):
        super().__init__(section)
        self.meter, self.points = meter, 0

    def fetch(self, query, start, end):
        with self.meter.running():
            points = super().fetch(query, start, end)
        self.points += len(points.times)
        return points


def rows(folder, size):
    days = size.days
    cluster, until = Cluster(size.jobs // 10), MONDAY + round(days * DAY)
    with serving(folder, cluster) as server:
        config = configure(folder, server.database.url, server.database.name)
        progress(f"loading {days:g} days of {cluster.jobs:,} jobs")
        server.load(MONDAY, until)
        server.settle(2)
        runs = {run.job.key: [(run.start, run.job)] for run in cluster.runs(MONDAY, until)}
        whole, fetching = Meter(server.pid), Meter(server.pid)
        store = _Metered(config.metrics[0], fetching)
        progress("replaying them")
        with whole.running():
            outcome = replay(config, runs, MONDAY, until, [store])
    if outcome.failure or not outcome.mails:
        raise RuntimeError(outcome.failure or "the replay found no idle job")
    # Fetching a point twice must not make the baseline dearer.
    series = sum(len(cluster.samples(name, MONDAY, MONDAY + MINUTE).keys) for name in MEASUREMENTS)
    repeats = max(store.points / (series * (until - MONDAY) / MINUTE), 1)
    ratio = whole.total / (fetching.total / repeats)
    measure = f"A replay of {days:g} days of {cluster.jobs:,} jobs, against fetching their data"
    detail = f"{whole.per(1)} against {fetching.per(repeats)}; {len(outcome.mails):,} mails"
    yield Row(measure, f"{ratio:.2f}x", "under 2x", ratio < 2, detail)
