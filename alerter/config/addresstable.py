"""The header of an address map that is a table, and which of its columns to read."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Kind = Literal["user", "account"]  # what the names in a map are

_MOST_TITLE_LINES = 50
_LONGEST_HEADER = 10_000  # characters
# Titles are compared in lower case, and with nothing but their letters. The titles of the name's
# column come in ranks: one of a later rank counts only where there is none of an earlier rank.
_NAME_TITLES: dict[Kind, tuple[str, ...]] = {
    "user": (
        r"(cluster|hpc|slurm|unix|linux|posix|ldap)?(user(name)?|login(name|id)?)s?|logname"
        r"|samaccountname|benutzer(name)?",
        r"netid|userid|uid",
    ),
    "account": (r"(slurm|cluster|hpc)?account(name)?s?", r"project(id|code)?|accountid"),
}
# These can title the name's column, but more often title another.
_WEAK_NAME_TITLES: dict[Kind, str] = {"user": r"account(name)?", "account": r"group|allocation"}
_PERSONAL_NAME = r"(first|given|last|family|sur)name"
_ADDRESS_TITLE = r".*(mail|address|adresse|courriel|correo).*"
_OWN_ADDRESS = (
    r"(user|primary|secondary|second|alt|alternate|alternative|work|personal|other|contact)?"
    r"(e?mail(address)?|address)(e?s)?|cc"
)
# Columns whose addresses are not those of the row's user, or of the account's sponsor.
_OTHER_ADDRESS: dict[Kind, str] = {
    "user": r"pi(s?e?mail.*)?|.*(manager|sponsor|supervisor|advis[eo]r|note|comment).*",
    "account": r"(user|member|student).*|.*(note|comment).*",
}


class Ambiguous(ValueError):
    """The header does not say which column to read."""


@dataclass(frozen=True)
class Header:
    """A table's line of titles."""

    line: int  # from 1
    delimiter: str
    cells: list[str]

    def titled(self, pattern: str) -> list[int]:
        """Returns the columns whose title fits the pattern."""
        titles = (re.sub(r"[\W\d_]", "", cell.lower()) for cell in self.cells)
        return [column for column, title in enumerate(titles) if re.fullmatch(pattern, title)]

    def describes(self, rows: list[list[str]], kind: Kind) -> bool:
        """False if the rows have addresses, but none where the titles lead one to expect them."""
        filled = {column for row in rows for column, cell in enumerate(row) if "@" in cell}
        expected = self.titled(_ADDRESS_TITLE)
        if not filled or not expected:
            return True
        return bool(filled.intersection(expected + self.titled(_OTHER_ADDRESS[kind])))

    def quoted(self, columns: list[int]) -> str:
        """Lists these columns' titles for a message."""
        return " and ".join(f'"{self.cells[column]}"' for column in columns)


@dataclass(frozen=True)
class Columns:
    """The columns to read, counted from 0."""

    name: int | None  # None if no title says, so that each row's first word is its name
    addresses: list[int]
    foreign: list[int]  # those whose addresses are somebody else's
    warnings: list[str]


def _cells(line: str, delimiter: str) -> list[str]:
    text = line[:_LONGEST_HEADER].strip(" ")
    row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def find_header(lines: list[str]) -> Header | None:
    """Finds the line above the first address that looks most like a header, if any does."""
    return max(_headers(lines), key=lambda found: found[0], default=(0, None))[1]


def _headers(lines: list[str]) -> Iterator[tuple[int, Header]]:
    """Yields each line that can be the header, with the number of signs that it is."""
    rows = (n for n, line in enumerate(lines) if "@" in line and not line.lstrip().startswith("#"))
    first = next(rows, len(lines))
    name_titles = "|".join(("name", *_NAME_TITLES["user"], *_NAME_TITLES["account"]))
    for number, line in enumerate(lines[: min(first, _MOST_TITLE_LINES)], 1):
        if "@" in line or re.match(r"[#\s]*[^\s,;|]+:", line):  # an example, or an alias
            continue
        for delimiter in ",;\t| ":
            header = Header(number, delimiter, _cells(line.lstrip("# "), delimiter))
            if len(header.cells) < 2 or (delimiter == " " and re.search(r"[,;\t|]", line)):
                continue
            row = _cells(lines[first], delimiter) if first < len(lines) else []
            under_titles = [row[it] for it in header.titled(_ADDRESS_TITLE) if it < len(row)]
            if delimiter == " " and "@" not in "".join(under_titles):
                continue
            signs = (
                bool(header.titled(name_titles))
                + bool(header.titled(_ADDRESS_TITLE))
                + (len(row) == len(header.cells))
            )
            # A comment, or words with spaces between them, are more often plain prose.
            if signs >= (3 if delimiter == " " or line.lstrip().startswith("#") else 2):
                yield signs, header


def columns_of(header: Header, rows: list[list[str]], kind: Kind) -> Columns:
    """Chooses the columns by their titles and their content. Raises Ambiguous if it cannot."""
    warnings: list[str] = []
    name = _name_column(header, rows, kind)
    filled = [
        column
        for column in range(len(header.cells))
        if column != name and any("@" in row[column] for row in rows)
    ]
    others = header.titled(_OTHER_ADDRESS[kind])
    chosen = [column for column in filled if column not in others]
    own = [column for column in header.titled(_OWN_ADDRESS) if column != name]
    if kind == "user" and own:
        chosen = own
    elif (kind == "user" and len(chosen) > 1) or (filled and not chosen):
        raise Ambiguous(
            f"there are addresses under {header.quoted(filled)}, and whose they are is unclear. "
            'Head the right column "email".'
        )
    if ignored := [column for column in filled if column not in chosen]:
        warnings.append(f"the addresses under {header.quoted(ignored)} are not used")
    return Columns(name, chosen or own, others, warnings)


def _name_column(header: Header, rows: list[list[str]], kind: Kind) -> int | None:
    def values(column: int) -> list[str]:
        return [row[column] for row in rows if row[column]]

    def holds_names(column: int, rank: int) -> bool:
        """A column of full names can be headed "User", and one of numbers "UID"."""
        found = values(column)
        if rank and column and all(map(str.isdecimal, found)):
            return False
        return kind == "account" or 2 * sum(" " in it for it in found) < max(len(found), 1)

    ranks = list(_NAME_TITLES[kind])
    if not all(it.islower() and " " not in it for it in values(0)):
        ranks.append(_WEAK_NAME_TITLES[kind])
    for rank, pattern in enumerate(ranks):
        if columns := [it for it in header.titled(pattern) if holds_names(it, rank)]:
            if any(len({row[it].lower() for it in columns} - {""}) > 1 for row in rows):
                raise Ambiguous(
                    f"each of {header.quoted(columns)} could hold the {kind}, and they differ. "
                    "Rename the wrong column."
                )
            return max(columns, key=lambda column: len(values(column)))
    if 0 in header.titled(_PERSONAL_NAME):
        raise Ambiguous(f'no column is headed as that of the {kind}. Head it "{kind}".')
    return None
