"""The simulated cluster's metric store."""

from alerter.config.metrics import MetricsSection
from alerter.demo import cluster
from alerter.demo.simulation import SimulatedStore


class Store(SimulatedStore):
    def __init__(self, section: MetricsSection) -> None:
        super().__init__(cluster.between, section.interval)
