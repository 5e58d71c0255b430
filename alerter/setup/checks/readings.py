"""Are the values possible, and in the unit that the preset takes them to be in?"""

from collections.abc import Iterator

import numpy as np

from alerter.core.roster import Floats
from alerter.setup.check_result import CheckResult, fault, ok
from alerter.setup.survey import Heard, Survey

_STRAY = 0.2  # a counter's resets and a card's "no value" are below this share
_MANY_GPUS = 16  # so many are never all at exactly zero, if jobs run at all


def in_range(found: Survey) -> Iterator[CheckResult]:
    faults = [each for heard in _switched_on(found) if (each := _fault(heard))]
    yield from dict.fromkeys(faults)
    if not faults:
        count = sum(len(heard.values) for heard in found.samples_of())
        yield ok("values", f"{count:,} samples are in range")


def _switched_on(found: Survey) -> Iterator[Heard]:
    """Without a field that is a constant, impossible 0, where another gives its metric."""
    for heard_all in found.heard.values():
        yield from [
            it for it in heard_all if it.series_query.series.min <= 0 or it.values.any()
        ] or heard_all


def _values(heard: Heard) -> Floats:
    """In the collector's unit."""
    values, after = heard.values, heard.follows
    if heard.series_query.series.counter:
        values = np.diff(values)[after - 1] / np.diff(heard.times)[after - 1]
    return values * heard.series_query.series.scale + heard.series_query.series.offset


def _fault(heard: Heard) -> CheckResult | None:
    series_query, series, values = heard.series_query, heard.series_query.series, _values(heard)
    name = f"{series_query.metric} ({' '.join(filter(None, (series.measurement, *series.field)))})"
    place = f'under "series" for {series_query.metric}'
    most = (
        series.ceiling / series.factor * (16 if series_query.layout.pooled else 1)
    )  # a node's sum
    wild = values[(values < series.min) | (values > most)]
    if len(wild) > _STRAY * len(values):
        text = (
            f"{name}: {len(wild) / len(values):.0%} of the samples are out of range, such as "
            f'{wild[0]:g} with the unit "{series.unit}", and are dropped'
        )
        keys = '"unit" and "min"' if series.min > 0 else '"unit" or "counter"'
        return fault("values", text, f"Correct {keys} {place}, or mend the collector.")
    if series_query.metric != "gpu.util" or not len(values):
        return None
    if series.unit == "%" and values.max() <= 1 and ((values > 0.2) & (values < 1)).any():
        text = f"{name} stays between 0 and 1. If 1 means full use, busy GPUs read as idle"
        return fault("values", text, f'Set "unit: ratio" {place}.')
    if not values.any() and len(heard.newest) >= _MANY_GPUS:
        text = f"{name} is 0 on all {len(heard.newest):,} GPUs"
        fix = "Compare it with nvidia-smi on a busy node, and restart the collector if they differ."
        return fault("values", text, fix, grave=False)
    return None
