"""The `history:` section."""

from alerter.config.fields import File, Flag, Many, Period, Section, Text
from alerter.core.units import DAY, MINUTE


class HistorySection(Section):
    retention: Period = 730 * DAY
    sacct: Flag | None = None  # by default, where the jobs come from squeue
    accounting_file: File | None = None  # Grid Engine's
    per_job: Many[Text] = []  # its complexes that are not consumed for each slot
    every: Period = 10 * MINUTE
