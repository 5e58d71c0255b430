"""`init` and `doctor` with a source that has no past: a real gmond."""

import time

from tests.support.doctor import complaints
from tests.support.listings import record
from tests.support.metrics.ganglia import gmond
from tests.support.servers import wait_for


def test_ganglia(site, tmp_path):
    site.path.unlink()
    site.list(record(1, int(time.time()) - 3600, gres="gpu:a100:1(IDX:0)"))
    with gmond(tmp_path) as ganglia:
        words = "init", ganglia.source()["url"], "--jobs", f"path={site.folder}/jobs.json"
        assert "no preset fits" in site.run(*words).err
        ganglia.tell("n1.example.edu", cpu_idle=75, gpu0_util=80, gpu1_util=0)
        assert "preset ganglia" in site.run(*words).out
        assert list(site.config.rules) == ["idle-gpu", "idle-cpus"]
        assert "2 of 8" in site.run("jobs").out
        assert complaints(site) == []

        ganglia.tell("n1.example.edu", gpu0_util=0, gpu1_util=80)
        assert "the GPU numbers may be crossed" in complaints(site)[0]
        # gmond keeps the last value of a module that has stopped.
        ganglia.tell("n1.example.edu", tmax=1, cpu_idle=74, gpu0_util=1, gpu1_util=1)
        wait_for(lambda: any("If the collector has stopped" in it for it in complaints(site)))
    assert "Connection refused" in complaints(site)[0]
