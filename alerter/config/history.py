"""The `history:` section."""

from alerter.config.fields import File, Flag, Many, Period, Section, Text
from alerter.core.units import DAY, MINUTE


class HistorySection(Section):
    """The record of ended jobs, and the accounting that adds to it."""

    retention: Period = 730 * DAY
    """How long the totals of ended jobs, and the record of notices, are kept."""
    sacct: Flag | None = None
    """Read `sacct`. Default: true with `slurm` or `pyslurm`."""
    accounting_file: File | None = None
    """Grid Engine's accounting file. Default: under `$SGE_ROOT`, with `gridengine`."""
    per_job: Many[Text] = []
    """Grid Engine's complexes whose `consumable` is JOB or HOST in `qconf -sc`."""
    every: Period = 10 * MINUTE
    """How often `sacct` is run. It also runs at each start, and in each `run --once`."""
