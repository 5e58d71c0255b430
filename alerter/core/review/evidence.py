"""Gathers what a mail shows of one job."""

import numpy as np

from alerter.core.condition import WHOLE_JOB, Fact, Measure
from alerter.core.job import Gpu
from alerter.core.memory.evidence import Evidence, Strip
from alerter.core.metric import CONTEXT, METRICS
from alerter.core.review.arrays import figure, levels, mean_of, peak_of
from alerter.core.roster import Floats
from alerter.core.rules.compare import SourceResult
from alerter.core.rules.judge import ConditionResult
from alerter.core.rules.reasons import Reasons
from alerter.core.rules.spoken import spoken
from alerter.core.sources import Seen, believed
from alerter.core.units import HOUR, Kind
from alerter.core.verdict import LOW
from alerter.core.view import SILENCE, View

BARS = 12
MOST_STRIPS = 16
CONTEXT_WINDOW = 2 * HOUR


def leading(result: ConditionResult, slot: int) -> tuple[Measure, SourceResult] | None:
    """The comparison that says what is wasted, and its source. None for a condition on facts."""
    low = [measure for measure in result.measured if result.parts[measure][slot] == LOW.code]
    # A rule's upper bounds say what is wasted. Its lower bounds only narrow it down.
    low.sort(key=lambda each: (each.op in (">", ">="), each.metric.name != "gpu.util"))
    return next(((it, source) for it in low if (source := result.deciding(it, slot))), None)


def gather(result: ConditionResult, slot: int, view: View, reasons: Reasons) -> Evidence:
    """What a mail shows of a job for which this condition holds."""
    details = reasons.details(result, slot)
    findings = [str(detail) for detail in details if detail.verdict is LOW]
    in_words = [
        spoken(part) + (f" (it {detail.measured})" if isinstance(part, Fact) else "")
        for part, detail in zip(result.parts, details, strict=True)
        if detail.verdict is LOW
    ]
    if (lead := leading(result, slot)) is None:
        return Evidence(reasons.now, reasons.now, findings, in_words=in_words)
    measure, compared = lead

    roster, usage, metric = view.roster, compared.usage, measure.metric
    parts = roster.parts(slot, metric.per)
    rows = [row for row, _, _ in parts]
    window = measure.window or SILENCE * usage.interval
    length = min(window, usage.until - roster[slot].start)
    means, peaks = _statistics(measure, compared, rows)
    series = usage.series(metric.collected, rows, length, "mean")
    bars = levels(series, BARS)
    held = _allocation(measure, view, rows)
    scale = 100 / held if metric.base else np.ones(len(rows))
    fits = compared.holds[compared.group[rows]]
    context = min(length, CONTEXT_WINDOW)
    around = {name: _context(view, name, slot, context) for name in CONTEXT}
    gpu_mem = around["gpu.mem"] if metric.per == "gpu" else None
    gpu_mem_peaks = np.full(len(rows), np.nan) if gpu_mem is None else peak_of(gpu_mem)
    shown = sorted(sorted(range(len(rows)), key=lambda i: not fits[i])[:MOST_STRIPS])
    top = float(np.fmax.reduce(peaks, initial=2 * measure.value)) or 1
    strips = [
        Strip(
            node=parts[i][1].name,
            gpu=_gpu_number(parts[i][2], i),
            levels=[figure(level) for level in (bars[i] * scale[i]).tolist()],
            full=figure(held[i] * scale[i]) or top,
            mean=figure(means[i] * scale[i]),
            peak=figure(peaks[i] * scale[i]),
            low=bool(fits[i]),
            gpu_mem=figure(gpu_mem_peaks[i]),
        )
        for i in shown
    ]
    whole = np.sum if metric.adds_up else np.mean
    whole_scale = 100 / held.sum() if metric.base else 1
    cores, mem, gpus = around["cpu.cores"], around["mem.used"], around["gpu.util"]
    return Evidence(
        start=usage.until - length,
        end=usage.until,
        findings=findings,
        in_words=in_words,
        metric=metric.name,
        kind=metric.kind,
        stat=measure.stat,
        op=measure.op,
        threshold=measure.value,
        shown=min(length, len(series) * usage.interval),
        strips=strips,
        parts=len(rows),
        low_parts=int(fits.sum()),
        mean=figure(whole(means) * whole_scale),
        peak=figure(whole(peaks) * whole_scale),
        context=context,
        cores_mean=None if cores is None else figure(mean_of(cores).sum()),
        cores_peak=None if cores is None else figure(peak_of(cores).sum()),
        mem_peak=None if mem is None else figure(peak_of(mem).sum()),
        gpu_mean=None if gpus is None else figure(mean_of(gpus).mean()),
    )


def _gpu_number(gpu: Gpu | None, position: int) -> int | None:
    if gpu is None:
        return None
    return position if gpu.index is None else gpu.index


def _statistics(measure: Measure, compared: SourceResult, rows: list[int]) -> tuple[Floats, Floats]:
    usage, name = compared.usage, measure.metric.collected
    if measure.window == WHOLE_JOB:
        mean, peak = (usage.read(name, stat, WHOLE_JOB).value[rows] for stat in ("mean", "max"))
        return mean, peak
    window = measure.window or SILENCE * usage.interval
    return (
        mean_of(usage.series(name, rows, window, "mean")),
        peak_of(usage.series(name, rows, window, "max")),
    )


def _allocation(measure: Measure, view: View, rows: list[int]) -> Floats:
    """What full use of each row would read in the collected metric's unit, or NaN."""
    metric, nodes = measure.metric, view.roster.rows["node"]
    if metric.collected in ("cpu.cores", "mem.used"):
        held = (nodes.cores if metric.collected == "cpu.cores" else nodes.mem)[rows]
        return np.where(held > 0, held, np.nan)
    return np.full(len(rows), 100 if metric.kind is Kind.PERCENT else np.nan)


def _context(view: View, name: str, slot: int, window: float) -> Floats | None:
    """The job's series of that metric, from a source that has at least half of each part's."""
    rows = view.roster.rows_of(slot, METRICS[name].per)
    offers = [
        (series, usage.interval)
        for usage in view.measuring(name)
        if rows and not usage.error
        if (~np.isnan(series := usage.series(name, rows, window, CONTEXT[name]))).mean(0).min()
        >= 0.5
    ]
    best = believed(offers, lambda offer: Seen.in_series(*offer))
    return best and best[0]
