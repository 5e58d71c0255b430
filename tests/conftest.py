import gc
import os
from collections import defaultdict
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from tests.support.metrics.influx import InfluxServer
from tests.support.pages import Pages
from tests.support.rig import Rig
from tests.support.servers import need
from tests.support.site import Site
from tests.support.slurm import slurm_lab
from tests.support.smtp import Relay
from tests.support.story import Story

# Outside the lab, Slurm's commands must find no cluster: neither this host's, nor one in the DNS.
os.environ["SLURM_CONF"] = os.devnull
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Takes a file from each tier in turn, so that some workers compute while others wait."""
    tiers, turns = defaultdict(count), {}
    for item in items:
        if item.path not in turns:
            turns[item.path] = next(tiers[item.path.parent])
    items.sort(key=lambda item: turns[item.path])


def pytest_collection_finish():
    """The garbage collector would go through all the collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def influx_server(tmp_path_factory):
    need("influxd")
    with InfluxServer(tmp_path_factory.mktemp("influx")) as server:
        yield server


@pytest.fixture
def influx(influx_server):
    return influx_server.database()


@pytest.fixture
def relay():
    with Relay() as server:
        yield server


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def story(site, relay, monkeypatch):
    return Story(site, relay, monkeypatch)


@pytest.fixture
def rig(site, influx_server, monkeypatch):
    with Rig(site, influx_server, monkeypatch) as made:
        yield made


@pytest.fixture
def pages(story):
    with Pages(story) as served:
        yield served


@pytest.fixture(scope="module")
def slurm_cluster():
    with slurm_lab() as cluster:
        yield cluster


@pytest.fixture
def lab(slurm_cluster, monkeypatch):
    for name, value in slurm_cluster.env.items():
        monkeypatch.setenv(name, value)
    yield slurm_cluster
    slurm_cluster.clear()
