"""Quantities as admins write them and as readers want them."""

import math
import re
from enum import StrEnum

MINUTE, HOUR, DAY = 60, 3600, 86400
KIB, MIB, GIB, TIB = 2**10, 2**20, 2**30, 2**40


class Kind(StrEnum):
    """What a number measures. It is held in percent, bytes, watts or seconds."""

    PERCENT = "percentage"
    SIZE = "size"
    POWER = "power"
    DURATION = "duration"
    NUMBER = "plain number"


def _spellings(table: dict[str, float]) -> dict[str, float]:
    return {word: factor for words, factor in table.items() for word in words.split()}


UNITS: dict[Kind, dict[str, float]] = {
    Kind.PERCENT: _spellings({"% percent": 1}),
    Kind.SIZE: _spellings(
        {"b bytes": 1, "k kb kib": KIB, "m mb mib": MIB, "g gb gib": GIB, "t tb tib": TIB}
    ),
    Kind.POWER: _spellings({"w watt watts": 1, "kw": 1000}),
    Kind.DURATION: _spellings(
        {
            "s sec secs second seconds": 1,
            "m min mins minute minutes": MINUTE,
            "h hr hrs hour hours": HOUR,
            "d day days": DAY,
            "w week weeks": 7 * DAY,
        }
    ),
    Kind.NUMBER: _spellings({"core cores cpu cpus gpu gpus node nodes": 1}) | {"": 1},
}
_EXAMPLES = {
    Kind.PERCENT: "10%",
    Kind.SIZE: "32GB",
    Kind.POWER: "100W",
    Kind.DURATION: "90s, 1h30m or 7d",
    Kind.NUMBER: "8",
}
_NUMBER = r"(?:[0-9]{1,15}(?:\.[0-9]{0,15})?|\.[0-9]{1,15})"
_TERM = re.compile(rf"({_NUMBER})\s*([a-z]+|%|)\s*")
_CLOCK = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,5}):([0-5][0-9]):([0-5][0-9])")


def parse(text: str, kind: Kind) -> float:
    """The quantity that this text states. Raises ValueError, with the fix, for any other text."""
    word = text.strip().lower()
    if kind is Kind.DURATION and (clock := _CLOCK.fullmatch(word)):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return days * DAY + hours * HOUR + minutes * MINUTE + seconds
    terms, position = [], 0
    while term := _TERM.match(word, position):
        terms.append((float(term[1]), term[2]))
        position = term.end()
    units = UNITS[kind]
    readable = position == len(word) and all(unit in units for _, unit in terms)
    if not readable or not terms or (len(terms) > 1 and kind is not Kind.DURATION):
        raise ValueError(_fix(text.strip(), kind))
    return sum(number * units[unit] for number, unit in terms)


def _fix(text: str, kind: Kind) -> str:
    if re.fullmatch(_NUMBER, text):
        as_fraction = f"{float(text) * 100:g}% or " if 0 < float(text) <= 1 else ""
        choices = {
            Kind.PERCENT: f"{as_fraction}{text}%",
            Kind.SIZE: f"{text}GB or {text}MB",
            Kind.POWER: f"{text}W",
            Kind.DURATION: f"{text}s, {text}m or {text}h",
        }
        return f'"{text}" needs a unit: write {choices[kind]}'
    if kind is Kind.DURATION and (pair := re.fullmatch(r"([0-9]+):([0-9]{2})", text)):
        left, right = pair.groups()
        return f'"{text}" could be hours or minutes: write {left}h{right}m or {left}m{right}s'
    if re.match(r"[0-9]+,[0-9]", text):
        return f'"{text}" has a comma: use a decimal point, and no thousands separator'
    return f'"{text}" is not a {kind}: write one like {_EXAMPLES[kind]}'


def duration(text: str) -> float:
    """The seconds that this text states."""
    return parse(text, Kind.DURATION)


def number(value: float) -> str:
    """A number as text: two figures for small values, and whole numbers from ten on."""
    if abs(value) >= 10:
        return f"{value:,.0f}"
    return f"{round(value, 1 if abs(value) >= 1 else 2):g}"


def span(seconds: float) -> str:
    """Seconds as text, in their two largest units: "1 h 30 min"."""
    if math.isinf(seconds):
        return "unlimited"
    left = round(max(seconds, 0))
    steps = [(DAY, "d")] if left >= 2 * DAY else []
    steps += [(HOUR, "h"), (MINUTE, "min"), (1, "s")]
    while len(steps) > 1 and left < steps[0][0]:
        del steps[0]
    words: list[str] = []
    for size, name in steps[:2]:
        whole, left = divmod(left, size)
        if whole or not words:
            words.append(f"{whole} {name}")
    return " ".join(words)


def rough_span(seconds: float) -> str:
    """A span as one would say it: to the minute, and from three hours on to the hour."""
    unit = HOUR if seconds >= 3 * HOUR else MINUTE if seconds >= MINUTE else 1
    return span(round(seconds / unit) * unit)


def size(value: float) -> str:
    """Bytes as text."""
    if value >= 2 * TIB:
        return f"{number(value / TIB)} TB"
    return f"{number(value / GIB)} GB" if value >= GIB else f"{value / MIB:.0f} MB"


def show(value: float, kind: Kind) -> str:
    """A value of that kind as text."""
    if math.isnan(value):
        return "unknown"
    match kind:
        case Kind.PERCENT:
            return f"{number(value)}%"
        case Kind.SIZE:
            return size(value)
        case Kind.POWER:
            return f"{number(value)} W"
        case Kind.DURATION:
            return span(value)
        case Kind.NUMBER:
            return number(value)
