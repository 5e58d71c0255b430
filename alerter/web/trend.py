"""A report's trend as columns, placed in percent of the drawing."""

from dataclasses import dataclass
from datetime import date

from alerter.history.trend import TrendRow

_MOST_DATES = 10  # a narrow screen shows every other one


@dataclass(frozen=True)
class Column:
    """One day, week or month. Idle hours lie at the bottom, so that they can be compared."""

    row: TrendRow
    left: float
    middle: float
    # How far each part's upper edge is from the top.
    idle: float
    used: float
    unmeasured: float
    date: str  # empty where there is no room for it
    minor: bool
    mark: int  # its number among the columns in which a rule went live, or 0


@dataclass(frozen=True)
class Chart:
    """The columns of one resource."""

    columns: list[Column]
    width: float  # of a column
    most: float  # the hours at the top


def chart(rows: list[TrendRow], unit: str, resource: str) -> Chart | None:
    """Lays the rows out, or returns None if none of them held that resource."""
    if not (most := max((getattr(row.totals, resource).held for row in rows), default=0)):
        return None
    slot, step = 100 / len(rows), -(-len(rows) // _MOST_DATES)
    width, marks, columns = min(0.76 * slot, 9), 0, []
    for number, row in enumerate(rows):
        hours, middle = getattr(row.totals, resource), (number + 0.5) * slot
        edges = hours.idle, hours.measured, hours.held
        idle, used, unmeasured = (round(100 - 100 * min(edge / most, 1), 2) for edge in edges)
        place, beside = divmod(number - step // 2, step)
        marks += bool(row.went_live)
        columns.append(
            Column(
                row=row,
                left=round(middle - width / 2, 3),
                middle=round(middle, 3),
                idle=idle,
                used=used,
                unmeasured=unmeasured,
                date="" if beside else _short_name(row.period, unit),
                minor=len(rows) > _MOST_DATES // 2 and place % 2 == 1,
                mark=marks if row.went_live else 0,
            )
        )
    return Chart(columns, round(width, 3), most)


def _short_name(period: date, unit: str) -> str:
    return f"{period:%b %Y}" if unit == "month" else f"{period.day} {period:%b}"
