"""The key `include`: finds the files that rules.yaml shares with others, and merges them in."""

import os
from contextlib import suppress
from pathlib import Path

from alerter.config.document import MOST_BYTES, Document, Invalid, Location, Merge
from alerter.config.fields import folded
from alerter.core.errors import Refusal

MOST_FILES = 10  # that are included
MOST_DEPTH = 5


def merge_included(document: Document) -> None:
    """Merges all that a document includes into it. Raises Invalid if a file cannot be included."""
    for shared in reversed(_Search().included_by(document)):
        document.include(shared, _how)


def files_of(path: Path) -> list[Path]:
    """Lists rules.yaml and the files that it includes, up to the first one that is unfit."""
    search = _Search()
    with suppress(Refusal):
        search.included_by(Document(path))
    return [path, *search.named]


def _how(at: Location) -> Merge:
    if len(at) == 2 and at[0] in ("rules", "digests"):
        return Merge.WHOLE
    if tuple(at) == ("prices", "gpu_hour"):
        return Merge.OWN_KEYS_FIRST
    return Merge.ITEMS if tuple(at) == ("defaults", "except") else Merge.KEYS


class _Search:
    """Follows `include` from file to file."""

    def __init__(self) -> None:
        self.named: list[Path] = []
        self._read: set[str] = set()
        self._bytes = 0

    def included_by(self, document: Document, above: tuple[Path, ...] = ()) -> list[Document]:
        """Lists all that a document includes. A later one wins over an earlier one."""
        chain, found = (*above, document.path), []
        given = folded(document.data).get("include") if isinstance(document.data, dict) else None
        for number, name in enumerate(given if isinstance(given, list) else filter(None, [given])):
            try:
                shared = self._open(name, chain)
            except ValueError as error:
                raise Invalid([document.problem(("include", number), str(error))]) from None
            if shared:
                found += [*self.included_by(shared, chain), shared]
        return found

    def _open(self, name: object, chain: tuple[Path, ...]) -> Document | None:
        """Reads an included file, or returns None if it has been included already."""
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise ValueError('"include" takes the name of a file, or a list of names')
        path = chain[-1].parent / os.path.expanduser(name.strip())  # noqa: PTH111  (never raises)
        self.named.append(path)
        if (real := os.path.realpath(path)) in map(os.path.realpath, chain):
            circle = " -> ".join(map(str, (*chain, path)))
            raise ValueError(f'"include" goes in a circle: {circle}. Remove one of them.')
        if real in self._read:
            return None
        self._read.add(real)
        if len(chain) > MOST_DEPTH:
            raise ValueError(f'"include" is nested more than {MOST_DEPTH} deep')
        if len(self._read) > MOST_FILES:
            raise ValueError(f"more than {MOST_FILES} files are included")
        try:
            self._bytes += path.stat().st_size
        except OSError as error:
            raise ValueError(f"{path} cannot be read: {error.strerror}") from None
        if not path.is_file():
            raise ValueError(f"{path} is not a file")
        if self._bytes > MOST_BYTES:
            raise ValueError(f"the included files are larger than {MOST_BYTES // 1024} KB in all")
        shared = Document(path)
        if not isinstance(shared.data, dict):
            # A file that was emptied by mistake must not silently take its exemptions with it.
            raise Invalid([shared.problem((), 'expected "key: value" lines in an included file')])
        return shared
