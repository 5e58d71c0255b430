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

_ABOUT_QOS = re.compile("qos", re.IGNORECASE)
_OUTAGE = re.compile("connect|contact|timed? ?out|authentic|denied", re.IGNORECASE)


class _Reply(Struct, Generic[T]):
    jobs: list[T]
    errors: list[Any] | None = None
    meta: Any = None


def records(
    chunks: Iterable[bytes],
    kind: type[T],
    malformed: Callable[[Any, Exception], None],
    cluster: Callable[[str], None] = lambda name: None,
) -> Iterator[T]:
    """Yields the reply's jobs as `kind`, and calls `malformed` for each that does not fit it.

    `cluster` is called with the name of the cluster that answered, if the reply gives it.

    Every job begins as the first one does, which suggests where to cut the text. The decoder
    then checks the cut: only one between two jobs leaves valid JSON. Invalid UTF-8 is replaced,
    as one job's name can hold it.
    """
    reply: Any = _Reply
    whole = msgspec.json.Decoder(reply[kind]).decode

    def decode(text: str) -> list[T]:
        try:
            found: _Reply[Any] = whole(text)
            jobs = found.jobs
        except msgspec.ValidationError:
            found = msgspec.json.decode(text, type=_Reply[Raw])
            jobs = list(_one_by_one(found.jobs, kind, malformed))
        for error in found.errors or ():
            if not (found.jobs and _says_there_is_no_qos(error)):
                raise Failure(f"Slurm reports an error: {_describe(error)}")
        match found.meta:
            case {"slurm": {"cluster": str(name)}} | {"Slurm": {"cluster": str(name)}}:
                cluster(name)
        return jobs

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
            # What came before the jobs has been read, and can hold an error for each of them.
            head, text, enough = '{"jobs": [', text[cut:], PIECE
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


def _says_there_is_no_qos(error: Any) -> bool:
    """Without accounting, Slurm 23.02 to 23.11.1 fail to look up QOS, and yet list every job.

    If slurmdbd exists but is out of reach, the error counts: a QOS may be what excuses a job.
    """
    text = " ".join(map(str, error.values())) if isinstance(error, dict) else str(error)
    return bool(_ABOUT_QOS.search(text)) and not _OUTAGE.search(text)


def _describe(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    return ": ".join(str(error[key]) for key in ("description", "error") if error.get(key))
