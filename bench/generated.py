"""The simulated cluster's samples without a server, for sizes that would take hours to load."""

from alerter.metrics.store import Points


class GeneratedStore:
    """A metric store for the series of bench/rules.yaml."""

    def __init__(self, cluster):
        self.cluster = cluster

    def fetch(self, query, start, end):
        found = self.cluster.samples(query.measurement, start, end)
        return Points(found.keys, found.series, found.times * 1.0, found.values[:, None])
