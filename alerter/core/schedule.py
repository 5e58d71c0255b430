"""Times on the site's wall clock: sending hours, and things that happen at set times."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = r"([0-9]{1,2})(?:[:.]([0-9]{2})(?::00)?)?\s*([ap]m)?"
_DASH = r"\s*(?:-|\N{EN DASH}|\bto\b)\s*"
_DATE = r"\b(?:([0-9]{1,2})(?:st|nd|rd|th)|last)\b"
_LAST_DATE = 31
LONGEST_GAP = 33  # days: an appointment falls due at least once in so many


def _weekday(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and name.startswith(word.removesuffix("s")):
            return number
    raise ValueError(f'"{word}" is not a day: write mon, tue, ... or a range like mon-fri')


def _split_days(text: str) -> tuple[frozenset[int], str]:
    """`mon-wed,fri 09:00` gives the four days and `09:00`. No day means every day."""
    words = re.split(r"(?=[0-9])", text.strip().lower(), maxsplit=1)
    days: set[int] = set()
    for part in re.sub(_DASH, "-", words[0]).replace(",", " ").split():
        if part != "daily":
            first, _, last = part.partition("-")
            length = (_weekday(last or first) - _weekday(first)) % 7
            days.update((_weekday(first) + step) % 7 for step in range(length + 1))
    return frozenset(days or range(7)), "".join(words[1:])


def _split_dates(text: str) -> tuple[frozenset[int], str]:
    """`1st,15th 09:00` gives the two days of the month and `09:00`."""
    lowered = text.lower()
    dates = frozenset(int(number or _LAST_DATE) for number in re.findall(_DATE, lowered))
    rest = re.sub(rf"{_DATE}|,|\band\b", " ", lowered).strip()
    if not all(1 <= each <= _LAST_DATE for each in dates):
        raise ValueError(f'"{text}" is not a day of a month: write 1st to 31st, or last')
    if dates and rest and not rest[0].isdigit():
        raise ValueError(
            f'"{text}" is not a monthly time: write only days of the month and a time, '
            "like 1st 09:00 or 15th,last 09:00"
        )
    return dates, rest


def _minutes(text: str) -> int:
    if found := re.fullmatch(_TIME, text.strip()):
        hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
        if minute < 60 and (1 <= hour <= 12 if half else hour * 60 + minute <= 1440):
            return (hour % 12 + 12 * (half == "pm") if half else hour) * 60 + minute
    raise ValueError(f'"{text}" is not a time of day: write one like 09:00')


@dataclass(frozen=True)
class SendingHours:
    """`mon-fri 08:00-18:00`. A span that passes midnight belongs to the day it starts on."""

    days: frozenset[int]
    opens: int
    closes: int

    @classmethod
    def parse(cls, text: str) -> "SendingHours":
        """Reads one span. Raises ValueError, with the fix."""
        days, rest = _split_days(text)
        bounds = [_minutes(part) for part in re.split(_DASH, rest or "00:00-24:00")]
        if len(bounds) != 2 or bounds[0] == bounds[1]:
            raise ValueError(f'"{text}" is not a span: write one like mon-fri 08:00-18:00')
        return cls(days, *bounds)

    def hold(self, moment: datetime) -> bool:
        """Whether that moment lies in the span."""
        minute, day = moment.hour * 60 + moment.minute, moment.weekday()
        if self.opens < self.closes:
            return day in self.days and self.opens <= minute < self.closes
        if minute < self.closes:
            return (day - 1) % 7 in self.days
        return day in self.days and minute >= self.opens


@dataclass(frozen=True)
class Calendar:
    """When owners may be mailed."""

    zone: tzinfo
    hours: tuple[SendingHours, ...] = ()
    days_off: frozenset[date] = frozenset()

    def is_open(self, now: float) -> bool:
        """Whether owners may be mailed at that time."""
        moment = datetime.fromtimestamp(now, self.zone)
        if moment.date() in self.days_off:
            return False
        return not self.hours or any(hours.hold(moment) for hours in self.hours)

    def next_open(self, now: float) -> float:
        """The first time, from then on, at which they may."""
        if self.is_open(now):
            return now
        today = datetime.fromtimestamp(now, self.zone).date()
        for ahead in range(7 * len(self.days_off) + 8):
            for minute in sorted({0, *(hours.opens for hours in self.hours)}):
                moment = _at(today + timedelta(days=ahead), minute, self.zone)
                if moment > now and self.is_open(moment):
                    return moment
        return now


@dataclass(frozen=True)
class Appointment:
    """`mon 09:00`, `1st 09:00` for each month, or `14:00` for every day."""

    days: frozenset[int]  # of the week
    minute: int
    dates: frozenset[int] = frozenset()  # of the month; a shorter month takes its last day

    @classmethod
    def parse(cls, text: str) -> "Appointment":
        """Reads one. Raises ValueError, with the fix."""
        dates, rest = _split_dates(text)
        days, rest = (frozenset[int](), rest) if dates else _split_days(text)
        if not rest:
            example = "1st 09:00" if dates else "mon 09:00"
            raise ValueError(f'"{text}" needs a time of day: write one like {example}')
        return cls(days, _minutes(rest), dates)

    def _falls_on(self, day: date) -> bool:
        last = monthrange(day.year, day.month)[1]
        return day.weekday() in self.days or any(min(it, last) == day.day for it in self.dates)

    def latest(self, now: float, zone: tzinfo) -> float:
        """The last time, up to `now`, at which it fell due."""
        today = datetime.fromtimestamp(now, zone).date()
        days = (today - timedelta(days=back) for back in range(LONGEST_GAP + 1))
        moments = (_at(day, self.minute, zone) for day in days if self._falls_on(day))
        return next(moment for moment in moments if moment <= now)


def moment_in_words(moment: float, now: float, zone: tzinfo) -> str:
    """As in "Fri 00:00", and with the date where the day of the week would not be enough."""
    then = datetime.fromtimestamp(moment, zone)
    day = f"{then:%a}" if abs(now - moment) < 5.5 * 86400 else f"{then:%a} {then.day} {then:%b}"
    return f"{day} {then:%H:%M}"


def _at(day: date, minute: int, zone: tzinfo) -> float:
    return (datetime.combine(day, time(), zone) + timedelta(minutes=minute)).timestamp()
