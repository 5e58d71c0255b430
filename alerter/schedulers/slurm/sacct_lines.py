"""Finds the records and fields in sacct's text, whose free text may hold line breaks and `|`."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from alerter.schedulers.accounting import LONGEST_LINE

_FREE_TEXT = {"jobname", "admincomment", "comment", "systemcomment", "constraints", "workdir"}
_FREE_TEXT |= {"submitline", "extra"}
_JOB_OR_STEP = re.compile(r"[0-9]+(?:[_+][0-9\[\],%-]+)?(?:\.[\w+]+)?")
_MOST_IN_A_NAME = 10  # separators, where another column may hold some too


def names_of(header: str) -> list[str]:
    """Returns the columns' names in a header line, or in what was given to `sacct --format`."""
    words = header.split("|") if "|" in header else re.split(r"[\s,]+", header.strip())
    return [word.strip().partition("%")[0].lower() for word in words]


def is_header(line: str) -> bool:
    """Whether the line is a header of `sacct -P`."""
    return "|" in line and not {"jobid", "jobidraw"}.isdisjoint(names_of(line))


class Layout:
    """The columns of the lines under one header. `read` names those that the parser uses."""

    def __init__(self, names: Sequence[str], separator: str, read: Collection[str]) -> None:
        self.names, self.separator, self.width = names, separator, len(names)
        self.id = names.index("jobid" if "jobid" in names else "jobidraw")
        self._free = [at for at, name in enumerate(names) if name in _FREE_TEXT]
        self._fixed = [at for at, it in enumerate(names) if it in read and it not in _FREE_TEXT]

    def begins_record(self, line: str) -> bool:
        """Whether a line with an unusual number of fields is a header, or starts a record."""
        if not self._free or is_header(line):
            return True
        parts = line.strip().split(self.separator, max(self.id + 1, 3))
        # A line of a command can begin with a number too, but it seldom has several separators.
        enough = len(parts) > max(self.id, min(self._free[0], 3), 1)
        return enough and bool(_JOB_OR_STEP.fullmatch(parts[self.id]))

    def joined(self, number: int, lines: list[str]) -> Iterator[tuple[int, str]]:
        """Yields the record that the first line begins, and then each line that is no part of it.

        Each comes with its line number. The first line has `number`.
        """
        length = self._lines_of_record(lines)
        yield number, " ".join(filter(None, map(str.strip, lines[:length])))
        yield from enumerate(lines[length:], number + length)

    def _lines_of_record(self, lines: list[str]) -> int:
        counts = [line.count(self.separator) for line in lines]
        if not self._free or counts[0] < self._free[0]:
            return 1
        # After a line that has all its fields, more text is likelier to be damage than part of a
        # name. A command or a comment, though, often has several lines.
        ends_in_comment = self.names[-1] in _FREE_TEXT - {"jobname"}
        if counts[0] >= self.width - 1 and not ends_in_comment and "submitline" not in self.names:
            return 1
        # The record's last line has the columns that follow the free text.
        following = self.width - 1 - self._free[-1]
        length = max((n for n, count in enumerate(counts, 1) if count >= following), default=1)
        damaged = any("\0" in line for line in lines[1:length])
        return 1 if damaged or sum(counts[:length]) < self.width - 1 else length

    def rejoined(self, parts: list[str], plausible: Callable[[list[str]], bool]) -> list[str]:
        """Returns one field for each column, where free text held the separator.

        Raises ValueError unless all `plausible` readings agree on the columns that are not free
        text, so that a job's name cannot forge them.
        """
        readings = list(self._readings(parts)) if self._free and len(parts) > self.width else []
        if not self._agree(readings):
            readings = list(filter(plausible, readings))
        if not self._agree(readings):
            raise ValueError(f"it has {len(parts)} fields, and there are {self.width} columns")
        return readings[0]

    def _agree(self, readings: list[list[str]]) -> bool:
        return len({tuple(reading[at] for at in self._fixed) for reading in readings}) == 1

    def _readings(self, parts: list[str]) -> Iterator[list[str]]:
        """Yields the ways to share the surplus fields between the name and one more column.

        The likeliest comes first: a command with pipes, and then a name with separators.
        """
        names, surplus = self.names, len(parts) - self.width
        name = names.index("jobname") if "jobname" in names else self._free[0]
        if "submitline" in names:
            yield self._merged(parts, {names.index("submitline"): surplus})
        yield self._merged(parts, {name: surplus})
        for other in self._free:
            for in_name in range(min(surplus, _MOST_IN_A_NAME + 1)) if other != name else ():
                yield self._merged(parts, {name: in_name, other: surplus - in_name})

    def _merged(self, parts: list[str], surplus_by_column: dict[int, int]) -> list[str]:
        fields = parts.copy()
        for at, surplus in sorted(surplus_by_column.items()):
            fields[at : at + surplus + 1] = [self.separator.join(fields[at : at + surplus + 1])]
        return fields


def records(
    lines: Iterable[tuple[int, str]], layout: Callable[[], Layout]
) -> Iterator[tuple[int, str]]:
    """Joins numbered lines into records, each with the number of its first line.

    A record ends where the next begins. `layout` gives the columns, which a header can change.
    """
    first, held, size, separators = 0, "", 0, 0
    more: list[str] = []
    columns = layout()
    for number, line in lines:
        count = line.count(columns.separator)
        whole = count == columns.width - 1
        if not whole:
            columns = layout()
            completes = count > 0 and separators + count == columns.width - 1
            if held and size < LONGEST_LINE and (completes or not columns.begins_record(line)):
                more.append(line)
                size, separators = size + len(line), separators + count
                continue
        if more:
            yield from columns.joined(first, [held, *more])
            more, size = [], 0
        elif held:
            yield first, held
        first, held, separators = number, line, count
        if not whole and is_header(line):  # the parser must know it before the next line is judged
            yield number, line
            held, columns = "", layout()
    if held:
        yield from layout().joined(first, [held, *more])
