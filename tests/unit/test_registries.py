"""The configuration cannot import the registries, so each has its own list of names."""

from alerter.config.jobs import JOB_SOURCES
from alerter.config.metrics import METRIC_SOURCES
from alerter.metrics.stores.registry import STORES
from alerter.schedulers.registry import SOURCES


def test_the_configuration_names_exactly_the_job_sources():
    assert sorted(JOB_SOURCES) == sorted(SOURCES)


def test_the_configuration_names_exactly_the_metric_stores():
    assert sorted(METRIC_SOURCES) == sorted(STORES)
