"""The metric stores, by the name that `source` has under `metrics`."""

from collections.abc import Callable

from alerter.config.metrics import MetricsSection
from alerter.metrics.stores.ganglia import GangliaStore
from alerter.metrics.stores.gridengine import GridEngineStore
from alerter.metrics.stores.influx import InfluxStore
from alerter.metrics.stores.prometheus import PrometheusStore
from alerter.metrics.stores.query import AddingStore, MetricStore
from alerter.metrics.stores.simulated import DemoStore

STORES: dict[str, Callable[[MetricsSection], MetricStore]] = {
    "influx": InfluxStore,
    "prometheus": PrometheusStore,
    "ganglia": GangliaStore,
    "gridengine": GridEngineStore,
    "demo": DemoStore,
}


def open_store(section: MetricsSection) -> MetricStore:
    """Makes the store that the section names. It connects only when it is first asked."""
    store = STORES[section.source](section)
    adds = any(series.plus for each in section.series.values() for series in each)
    return AddingStore(store) if adds else store
