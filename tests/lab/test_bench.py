"""The benchmark's jobs have to fit the lab's nodes and partitions. Its figures are not judged."""

from argparse import Namespace

from bench import queue
from tests.support.servers import need


def test_the_benchmark_fills_a_queue_in_which_every_job_counts(tmp_path):
    need("slurmd", "slurmctld", "munged", "influxd", root=True)
    (row,) = queue.rows(tmp_path, Namespace(jobs=100))
    assert "1,000 pending jobs" in str(row)
    assert "cheaper" in str(row)
