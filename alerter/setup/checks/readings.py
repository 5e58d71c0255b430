"""Are the values possible, and in the unit that the preset takes them to be in?"""

from collections.abc import Iterator

import numpy as np

from alerter.core.roster import Floats
from alerter.setup.check_result import CheckResult, fault, ok
from alerter.setup.survey import RawSamples, StoreSurvey

_STRAY = 0.2  # a counter's resets and a GPU's "no value" explain up to this share of samples
_MANY_GPUS = 16  # while jobs run, so many GPUs are never all at exactly zero


def in_range(found: StoreSurvey) -> Iterator[CheckResult]:
    """Checks that the samples' values are possible, and plausible for their unit."""
    faults = [each for raw in _in_use(found) if (each := _fault(raw))]
    yield from dict.fromkeys(faults)
    if not faults:
        count = sum(len(raw.values) for raw in found.samples_of())
        yield ok("values", f"{count:,} samples are in range")


def _in_use(found: StoreSurvey) -> Iterator[RawSamples]:
    """Leaves out a field that is always an impossible 0, if another field gives its metric."""
    for alternatives in found.by_metric.values():
        yield from [
            it for it in alternatives if it.definition.min <= 0 or it.values.any()
        ] or alternatives


def _values(raw: RawSamples) -> Floats:
    """Returns the values in the collector's unit. A counter gives its rate."""
    values, after = raw.values, raw.follows
    if raw.definition.counter:
        values = np.diff(values)[after - 1] / np.diff(raw.times)[after - 1]
    return values * raw.definition.scale + raw.definition.offset


def _fault(raw: RawSamples) -> CheckResult | None:
    metric, series, values = raw.series_query.metric, raw.definition, _values(raw)
    name = f"{metric} ({' '.join(filter(None, (series.measurement, *series.field)))})"
    place = f'under "series" for {metric}'
    # A pooled value may be the sum over a node's GPUs.
    most = series.ceiling / series.factor * (16 if raw.layout.pooled else 1)
    impossible = values[(values < series.min) | (values > most)]
    if len(impossible) > _STRAY * len(values):
        text = (
            f"{name}: {len(impossible) / len(values):.0%} of the samples are out of range, such as "
            f'{impossible[0]:g} with the unit "{series.unit}", and are dropped'
        )
        keys = '"unit" and "min"' if series.min > 0 else '"unit" or "counter"'
        return fault("values", text, f"Correct {keys} {place}, or fix the collector.")
    if metric != "gpu.util" or not len(values):
        return None
    if series.unit == "%" and values.max() <= 1 and ((values > 0.2) & (values < 1)).any():
        text = f"{name} stays between 0 and 1. If 1 means full use, busy GPUs read as idle"
        return fault("values", text, f'Set "unit: ratio" {place}.')
    if not values.any() and len(raw.newest) >= _MANY_GPUS:
        text = f"{name} is 0 on all {len(raw.newest):,} GPUs"
        fix = "Compare it with nvidia-smi on a busy node, and restart the collector if they differ."
        return fault("values", text, fix, grave=False)
    return None
