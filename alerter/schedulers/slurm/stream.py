"""Reads the `jobs` of a Slurm JSON reply a piece at a time: it can be hundreds of megabytes."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from alerter.core.errors import Failure

T = TypeVar("T")
PIECE = 2**18  # the copies of a larger one would not stay in the processor's cache
_OPENING = re.compile(r'"jobs"\s*:\s*\[\s*(\{\s*"[^"]*")')


class _Reply(Struct, Generic[T]):
    jobs: list[T]
    errors: list[Any] | None = None


def records(
    chunks: Iterable[bytes], kind: type[T], malformed: Callable[[Any, Exception], None]
) -> Iterator[T]:
    """Yields the reply's jobs as `kind`, and calls `malformed` for each that does not fit it.

    Every job begins as the first one does, which suggests where to cut the text. The decoder
    then checks the cut: only one between two jobs leaves valid JSON. Invalid UTF-8 is replaced,
    as one job's name can hold it.
    """
    reply: Any = _Reply
    whole = msgspec.json.Decoder(reply[kind]).decode

    def decode(text: str) -> list[T]:
        try:
            found: _Reply[T] = whole(text)
        except msgspec.ValidationError:
            loose = msgspec.json.decode(text, type=_Reply[Raw])
            found = _Reply(list(_one_by_one(loose.jobs, kind, malformed)), loose.errors)
        if found.errors:
            raise Failure(f"Slurm reports an error: {_describe(found.errors[0])}")
        return found.jobs

    head = mark = text = ""
    enough = PIECE
    for piece in codecs.iterdecode(chunks, "utf-8-sig", errors="replace"):
        text += piece
        if not head and (opening := _OPENING.search(text)):
            head, mark, text = text[: opening.start(1)], opening[1], text[opening.start(1) :]
        if head and len(text) >= enough and (cut := text.rfind(mark)) > 0:
            try:
                yield from decode(f"{head}{text[: text.rfind(',', 0, cut)]}]}}")
            except msgspec.DecodeError:
                enough = 2 * len(text)  # or a garbled reply would be read again for every piece
                continue
            text, enough = text[cut:], PIECE
    try:
        yield from decode(head + text)
    except msgspec.DecodeError as error:
        raise Failure(f"the reply is not a whole Slurm JSON listing: {error}") from None


def _one_by_one(
    jobs: list[Raw], kind: type[T], malformed: Callable[[Any, Exception], None]
) -> Iterator[T]:
    for raw in jobs:
        try:
            yield msgspec.json.decode(raw, type=kind)
        except msgspec.ValidationError as error:
            loose = msgspec.json.decode(raw)
            malformed(loose.get("job_id") if isinstance(loose, dict) else None, error)


def _describe(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    return ": ".join(str(error[key]) for key in ("description", "error") if error.get(key))
