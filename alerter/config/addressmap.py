"""A file of names and addresses: users to owners, or accounts to sponsors.

Its lines are `name: address`, as in YAML or an aliases file, or the rows of a table.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from alerter.config.addresstable import Ambiguous, Header, Kind, columns_of, find_header
from alerter.config.document import Invalid, Problem, read_bytes, undecodable
from alerter.config.fields import ADDRESS
from alerter.core.text import plain

MOST_BYTES = 32 * 2**20
MOST_PROBLEMS = 20
_MOST_ALIASES = 10  # in one chain
_COMMENT = re.compile(r"(^|\s)#.*")
_WORD = re.compile(r"""[^\s,;:|"<>\[\]]+""")
_SEPARATOR = re.compile(r"[,;:|\t]")
# `ada:` or `ada =`, but not the first cell of `Smith:rsmith:r@example.edu`.
_KEY = re.compile(r"""\s*(?:-\s+)?["']?([^\s,;:|"'<>][^\s,;:|"<>]*?)["']?(?:\s*:(?!\w+:)|\s+=)""")
# An aliases file can also deliver to a program, to a file, or to the list in another file.
_NOT_A_MAILBOX = re.compile(r'"\|[^"]*"|\|/.*|:include:\S*|(?<![^\s,"])/[^\s,]*')
_EXPECTED = "expected a name and then its address, like ada: ada@example.edu"


@dataclass
class AddressMap:
    """What a map says. Names are in lower case."""

    addresses: dict[str, list[str]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)  # of single lines
    doubted: dict[str, Problem] = field(default_factory=dict)  # the names on those lines
    warnings: list[Problem] = field(default_factory=list)


def load_map(path: Path, kind: Kind) -> AddressMap:
    """Reads a map of users or of accounts. Raises Invalid only if no line of it can be used."""
    content = read_bytes(path, MOST_BYTES)
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise undecodable(path, content, error.start) from None
    if b"\0" in content:
        raise undecodable(path, content, content.index(b"\0"))
    return _Reader(path, kind, lines).read()


def read_map(path: Path, kind: Kind | None = None) -> dict[str, list[str]]:
    """Returns the addresses of each name. Raises Invalid if any line has a mistake.

    Without `kind`, the file may be either kind of map.
    """
    if kind is None:
        try:
            return read_map(path, "user")
        except Invalid:
            return read_map(path, "account")
    found = load_map(path, kind)
    if found.problems:
        raise Invalid(found.problems[:MOST_PROBLEMS])
    return found.addresses


def _words(text: str) -> list[str]:
    words = (word.strip("'") for word in _WORD.findall(text))
    return [word for word in words if word not in ("", "-", "=")]


def _addresses(text: str) -> list[str]:
    return [word for word in _words(text) if "@" in word]


def _holds_rows(cell: str, delimiter: str) -> bool:
    """Whether a quoted cell seems to have taken in the rows that follow it."""
    later_lines = cell.split("\n")[1:]
    has_row = any(delimiter in line.strip(f"{delimiter} ") and "@" in line for line in later_lines)
    return has_row or ("@" in cell and delimiter in cell and cell.endswith("\n"))


class _Reader:
    """Reads the lines of one file into an `AddressMap`."""

    def __init__(self, path: Path, kind: Kind, lines: list[str]) -> None:
        self.path, self.kind, self.lines = path, kind, lines
        self.found = AddressMap()
        # For each name without an address: its line, and the names that it is an alias of.
        self._without_address: dict[str, tuple[int, list[str]]] = {}
        self._has_keys = False  # whether a line so far began with `name:`
        self._has_guessed = False

    def read(self) -> AddressMap:
        """Reads the whole file."""
        header = find_header(self.lines)
        rows = list(self._rows(header)) if header else []
        if header and header.describes([cells for _, cells in rows], self.kind):
            self._read_table(header, rows)
        else:
            if header:
                self._warn(header.line, "this header is not used, as the rows do not follow it")
            for number, text in self._joined_lines():
                self._read_line(number, text)
        found = self.found
        understood = found.addresses or found.problems or self._without_address
        if not understood and any(_COMMENT.sub("", line).strip() for line in self.lines[1:]):
            message = "no line holds an address, like ada: ada@example.edu"
            raise Invalid([Problem(self.path, 1, 1, message)])
        if not understood:
            self._warn(1, "the map is empty")
        self._follow_aliases()
        return found

    def _joined_lines(self) -> Iterator[tuple[int, str]]:
        """Yields the lines without comments. An entry that goes on in further lines is one."""
        start, parts, is_keyed = 0, list[str](), False
        for number, line in enumerate(self.lines, 1):
            if not (text := _COMMENT.sub("", line).rstrip(" ")).strip():
                continue
            if is_keyed and text[0] in " \t-" and not _KEY.match(text):
                words = _words(text)
                is_entry = len(words) > 1 and "@" not in words[0] and "@" in text
                if not is_entry or parts[-1].endswith(","):
                    parts.append(text)
                    continue
            if parts:
                yield start, " ".join(parts)
            start, parts, is_keyed = number, [text], bool(_KEY.match(text))
        if parts:
            yield start, " ".join(parts)

    def _read_line(self, number: int, text: str) -> None:
        """Reads a line that no header explains."""
        key = _KEY.match(text)
        # In `ada@example.edu: ada`, and in `mailto:ada@example.edu ada`, the name comes last.
        if key and key[1].lower() != "mailto" and ("@" not in key[1] or text.count("@") > 1):
            self._has_keys = True
            targets = _NOT_A_MAILBOX.sub("", text[key.end() :])
            self._add(number, key[1], _addresses(targets), _words(targets))
            return
        words = _words(text)
        names, addresses = [word for word in words if "@" not in word], _addresses(text)
        if not words or not (addresses or self.found.addresses):
            return  # an empty row, or a title
        if not addresses:
            if _SEPARATOR.search(text) or (len(names) == 1 and not self._has_keys):
                self._add(number, names[0], [])
            else:
                self._doubt(number, _EXPECTED, names)
        elif not names or (len(names) > 1 and "@" in words[0]):
            self._doubt(number, _EXPECTED, names)
        else:
            self._add_by_first_word(number, _SEPARATOR.split(text), addresses)

    def _add_by_first_word(self, number: int, cells: list[str], addresses: list[str]) -> None:
        """Takes a line's first word for its name, unless the line gives reason to doubt that."""
        groups = ([word for word in _words(cell) if "@" not in word] for cell in cells)
        first, *others = filter(None, groups)
        name = first[0]
        rivals = [it[0] for it in others if len(it) == 1 and it[0].lower() != name.lower()]
        rivals = [it for it in rivals if it != "mailto"]
        is_capitalised = name != name.lower()
        if len(first) > 1:
            # `ada Ada Lovelace` is a login and a full name. `Bob Smith` is only a full name.
            is_doubtful = (is_capitalised and not first[1].startswith("(")) or bool(rivals)
            rivals += (word for word in first[1:] if word.islower())
        elif self.kind == "user" and name.istitle():
            is_doubtful = any(not word.isdecimal() for word in rivals)  # as in `Bob,Smith`
        else:
            is_doubtful = name.istitle() and any(word.islower() for word in rivals)
        fix = f'Head its column "{self.kind}" in a header line, or write name: address.'
        if is_doubtful:
            names = [word for group in (first, *others) for word in group]
            shown = plain(" ".join(names), 80)
            self._doubt(
                number, f'which word of "{shown}" is the {self.kind} is unclear. {fix}', names
            )
            return
        if not self._has_guessed and (rival := next(filter(str.islower, rivals), "")):
            self._has_guessed = True
            self._warn(number, f'"{name}" is taken for the {self.kind}, and not "{rival}". {fix}')
        self._add(number, name, addresses)

    def _rows(self, header: Header) -> Iterator[tuple[int, list[str]]]:
        """Yields the rows below the header, each with the number of its first line."""
        # A # begins a comment at the start of a line or after an address. Elsewhere it is text.
        lines = (
            re.sub(r"^\s*#.*|(@[^\"#]*?\"?)\s#[^\"]*$", r"\1", line).strip(" ") + "\n"
            for line in self.lines[header.line :]
        )
        reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
        number = header.line + 1
        try:
            for row in reader:
                if any(_holds_rows(cell, header.delimiter) for cell in row):
                    raise csv.Error("a quote is not closed")
                if any(cells := [cell.strip() for cell in row]):
                    yield number, cells
                number = header.line + reader.line_num + 1
        except csv.Error as error:
            raise Invalid([Problem(self.path, number, 1, f"not valid CSV: {error}")]) from None

    def _read_table(self, header: Header, below: list[tuple[int, list[str]]]) -> None:
        width, rows = len(header.cells), []
        for number, cells in below:
            # Somebody may have added a line in another form, like `ada: ada@example.edu`.
            if _KEY.match(cells[0]) or (len(cells) == 1 and "@" in cells[0]):
                self._read_line(number, _COMMENT.sub("", self.lines[number - 1]))
            else:
                rows.append((number, cells))
        try:
            columns = columns_of(header, [it for _, it in rows if len(it) == width], self.kind)
        except Ambiguous as error:
            raise Invalid([Problem(self.path, header.line, 1, str(error))]) from None
        for warning in columns.warnings:
            self._warn(header.line, warning)
        for number, cells in rows:
            padded = cells + [""] * (width - len(cells))
            addresses = [it for column in columns.addresses for it in _addresses(padded[column])]
            usable = (cell for column, cell in enumerate(cells) if column not in columns.foreign)
            everywhere = _addresses(" ".join(usable))
            if len(cells) != width and not columns.name:
                # A cell too many or too few cannot have moved the name in the first column.
                extra = _addresses(" ".join(cells[width:]))
                addresses = addresses + extra if addresses else everywhere
            elif any(it and "@" not in it for it in cells[width:]) or (
                len(cells) != width and everywhere and not addresses
            ):
                message = (
                    f"this row has {len(cells)} cells, and the header has {width}. Put a cell "
                    f'that holds "{header.delimiter}" in quotes.'
                )
                self._doubt(number, message, _words(" ".join(cells)))
                continue
            else:
                addresses += _addresses(" ".join(cells[width:]))
            self._add_row(number, padded, columns.name, addresses)

    def _add_row(
        self, number: int, cells: list[str], column: int | None, addresses: list[str]
    ) -> None:
        if column is not None:
            name = cells[column].strip("'")
            if self.kind == "user" and " " in name and addresses:
                self._warn(number, f'"{plain(name, 80)}" has a space, so it may be no user name')
            if name:
                self._add(number, name, addresses)
        elif names := [word for word in _words(" ".join(cells)) if "@" not in word]:
            if addresses:
                self._add_by_first_word(number, cells, addresses)
            else:
                self._add(number, names[0], [])

    def _add(
        self, number: int, name: str, addresses: list[str], aliases: list[str] | None = None
    ) -> None:
        name = name.lower()
        if wrong := next((each for each in addresses if not ADDRESS.fullmatch(each)), ""):
            column = max(self.lines[number - 1].find(wrong), 0) + 1
            self._doubt(number, f'"{wrong}" is no address', [name], column)
        elif not addresses:
            self._without_address.setdefault(name, (number, [it.lower() for it in aliases or ()]))
        elif self.found.addresses.setdefault(name, addresses) != addresses:
            message = f'"{name}" already has another address above. Keep one line.'
            self._doubt(number, message, [name])

    def _doubt(self, number: int, message: str, names: list[str], column: int = 1) -> None:
        problem = Problem(self.path, number, column, message)
        self.found.problems.append(problem)
        for name in names:
            self.found.doubted.setdefault(name.lower(), problem)

    def _warn(self, number: int, message: str) -> None:
        if len(self.found.warnings) < MOST_PROBLEMS:
            self.found.warnings.append(Problem(self.path, number, 1, message))

    def _follow_aliases(self) -> None:
        """Gives an alias the addresses of the names that it stands for, and warns of the rest."""
        known = self.found.addresses
        left = {name: it for name, it in self._without_address.items() if name not in known}
        for _ in range(_MOST_ALIASES):
            for name, (_, targets) in list(left.items()):
                if addresses := [it for target in targets for it in known.get(target, ())]:
                    known[name] = list(dict.fromkeys(addresses))
                    del left[name]
        if left:
            names = list(left)
            rest = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
            message = f"the map gives no address for {', '.join(names[:3])}{rest}"
            self._warn(left[names[0]][0], message)
