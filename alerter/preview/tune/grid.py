"""Which comparison of a rule is varied, and the candidates around it."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from alerter.config.site import MOST_INTERVALS, Config
from alerter.core.condition import LONGEST_WINDOW, WHOLE_JOB, Condition, Measure, parse_line
from alerter.core.errors import Refusal, likely
from alerter.core.policy import Rule
from alerter.core.units import GIB, HOUR, MIB, MINUTE, Kind

# Of the rule's own figure. The later factors stand in for those that give no valid condition.
_WINDOW_FACTORS, _WINDOWS = (1, 1 / 2, 2, 4, 8, 1 / 4, 1 / 8, 1 / 16), 5
_THRESHOLD_FACTORS, _THRESHOLDS = (1, 1 / 2, 2, 4, 1 / 4, 3 / 4), 4
_FEWEST_SAMPLES = 2  # in a window


@dataclass(frozen=True)
class Candidate:
    """The rule's condition with one window and one threshold."""

    when: Condition
    measure: Measure  # the comparison in it that is varied
    current: bool

    @property
    def text(self) -> str:
        """What to write after `when:` in rules.yaml."""
        lines = [" or ".join(part.text for part in line) for line in self.when.lines]
        return lines[0] if len(lines) == 1 else f"[{', '.join(lines)}]"


def rule_named(config: Config, name: str) -> Rule:
    """The rule of that name, in any letter case. Raises Refusal."""
    rules = config.policy.rules
    for known in sorted(rules, key=lambda each: each != name):
        if known.lower() == name.lower():
            return rules[known]
    if name.lower() in map(str.lower, config.digests):
        raise Refusal(f'"{name}" is a digest, and only a rule can be tuned')
    raise Refusal(f'no rule is named "{name}". {likely(name, rules)}')


def candidates_for(config: Config, rule: Rule) -> list[Candidate]:
    """The grid, by window and then by threshold. Raises Refusal if there is nothing to tune."""
    varied = _varied(rule)
    intervals = [it.interval for it in config.metrics if varied.metric.collected in it.series]
    if not intervals:
        raise Refusal(
            f'rule "{rule.name}" cannot be tuned: no source under "metrics" has '
            f"{varied.metric.collected}"
        )
    found = []
    for window, value in product(_windows(varied, intervals), _thresholds(varied)):
        current = (window, value) == (varied.window, varied.value)
        measure = varied if current else _with(varied, window, value)
        lines = (tuple(measure if it is varied else it for it in line) for line in rule.when.lines)
        found.append(Candidate(Condition(tuple(lines)), measure, current))
    if len(found) == 1:
        raise Refusal(
            f'rule "{rule.name}" has nothing to tune: "{varied.text}" has no fixed window, and '
            'its threshold is 0. Write one like "< 1%"'
        )
    return found


def window_text(window: float) -> str:
    """A window as it is written in a condition."""
    if window == WHOLE_JOB:
        return "job"
    hours, rest = divmod(window, HOUR)
    parts = zip((hours, *divmod(rest, MINUTE)), "hms", strict=True)
    return "".join(f"{_plain(amount)}{unit}" for amount, unit in parts if amount)


def threshold_text(value: float, kind: Kind) -> str:
    """A threshold as it is written in a condition."""
    if kind is Kind.SIZE:
        return f"{_plain(value / GIB)}GB" if value >= GIB else f"{_plain(value / MIB)}MB"
    return _plain(value) + {Kind.PERCENT: "%", Kind.POWER: "W", Kind.DURATION: "s"}.get(kind, "")


def _plain(number: float) -> str:
    return np.format_float_positional(float(number), precision=6, trim="-")


def _varied(rule: Rule) -> Measure:
    """Of several comparisons, that of the GPUs' use is varied, as it also leads in a mail."""
    if not (bounds := [it for it in rule.when.measures() if it.finds_too_little]):
        raise Refusal(
            f'rule "{rule.name}" has nothing to tune: its "when" has no upper bound on a '
            'measurement, like "max(gpu.util) < 1% over 1h"'
        )
    return min(bounds, key=lambda it: it.metric.name != "gpu.util")


def _windows(measure: Measure, intervals: list[float]) -> list[float]:
    if measure.window in (0, WHOLE_JOB):
        return [measure.window]
    shortest = _FEWEST_SAMPLES * max(intervals)
    longest = min(LONGEST_WINDOW, MOST_INTERVALS * min(intervals))
    windows = (measure.window * factor for factor in _WINDOW_FACTORS)
    valid = [it for it in windows if it == measure.window or shortest <= it <= longest]
    return sorted(valid[:_WINDOWS])


def _thresholds(measure: Measure) -> list[float]:
    values = dict.fromkeys(measure.value * factor for factor in _THRESHOLD_FACTORS)
    is_share = measure.metric.kind is Kind.PERCENT
    valid = [it for it in values if it == measure.value or not is_share or it < 100]
    return sorted(valid[:_THRESHOLDS])


def _with(measure: Measure, window: float, value: float) -> Measure:
    """It is parsed from its own text, so what is tried is exactly what an admin would paste."""
    metric, on = measure.metric, measure.on
    text = f"{measure.stat}({metric.name}) {measure.op} {threshold_text(value, metric.kind)}"
    if window:
        text += f" over {window_text(window)}"
    if on:
        named = {0.0: f"any {on.per}", 100.0: f"all {on.per}s"}
        text += f" on {named.get(on.share, f'{_plain(on.share)}% of {on.per}s')}"
    return next(Condition((parse_line(text, {metric.name: metric}),)).measures())
