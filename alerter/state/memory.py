"""How the tables of `Memory` lie in the rows of the table `memory`: a kind, a key and JSON."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import json

from alerter.core.memory.mail import AnyMail, Cancel
from alerter.core.memory.objections import Objection
from alerter.core.memory.posts import Post, Run
from alerter.core.memory.tables import TABLES, Addressee, Changes, Memory, Moment
from alerter.core.memory.tracks import Track, Trip
from alerter.core.queue import Waiting


@dataclass(frozen=True)
class _Layout:
    """Where one table's entries are stored. These spellings are part of the format."""

    kind: str
    value: Any = float
    pattern: str = "(.*)"  # of the stored keys
    read_key: Callable[..., Any] = str  # from the pattern's groups
    write_key: Callable[[Any], str] = str


def _prefixed(prefix: str, suffix: str = "") -> _Layout:
    return _Layout("marks", float, f"{prefix}(.*){suffix}", str, f"{prefix}{{}}{suffix}".format)


def _by_addressee(word: str) -> _Layout:
    return _Layout(
        "marks",
        float,
        f"digest\t([^\t]*)\t(shadow|)\t{word}\t(.*)",
        lambda digest, shadow, user: Addressee(digest, bool(shadow), user),
        lambda key: f"digest\t{key.digest}\t{'shadow' if key.shadow else ''}\t{word}\t{key.user}",
    )


_LAYOUTS = {
    "tracks": _Layout("tracks", Track),
    "outbox": _Layout("outbox", AnyMail),
    "cancels": _Layout("cancels", Cancel),
    "posts": _Layout("posts", Post),
    "runs": _Layout("runs", Run),
    "channel_told": _prefixed("channel "),
    "objections": _Layout("objections", Objection),
    "crossed_told": _prefixed("crossed "),
    "array_told": _Layout("arrays", tuple[float, int]),
    "group_outages": _Layout("group outages", Trip),
    "not_helped": _Layout("not helped", Waiting),
    "trips": _Layout("trips", Trip),
    "snoozed": _Layout("snoozed"),
    "last": _Layout("marks", float, f"({'|'.join(Moment)})", Moment),
    "owner_mailed": _prefixed("owner "),
    "outages": _Layout("marks", float, "outage (.*)", float, lambda at: f"outage {float(at)}"),
    "trouble_began": _prefixed("began "),
    "trouble_told": _prefixed("told "),
    "digest_done": _prefixed("digest\t", suffix="\t"),
    "digest_told": _by_addressee("told"),
    "digest_streak": _by_addressee("times"),
    "digest_warned": _by_addressee("warned"),
}


def upgraded(stored: str) -> str:
    """Stored JSON that holds jobs, in today's spelling.

    The first release marked a job whose comment is hidden by the name of its scheduler. A user's
    text cannot match here, as the quotes in a JSON string are escaped.
    """
    return stored.replace('"scheduler":"slurm-web"', '"comment_hidden":true')


def from_rows(rows: Iterable[tuple[str, str, str]]) -> Memory:
    """The memory that these stored rows hold."""
    by_kind: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for kind, key, value in rows:
        by_kind[kind].append((key, value))
    changes, memory = Changes(), Memory()
    for name in TABLES:
        layout, table = _LAYOUTS[name], getattr(changes, name)
        match, decode = re.compile(layout.pattern, re.DOTALL).fullmatch, json.Decoder(layout.value)
        for key, value in by_kind[layout.kind]:
            if found := match(key):
                table[layout.read_key(*found.groups())] = decode.decode(upgraded(value))
    memory.apply(changes)
    return memory


def to_rows(changes: Changes) -> Iterator[tuple[str, str, str | None]]:
    """The rows to store for these changes. A row whose value is None is to be deleted."""
    for name in TABLES:
        layout = _LAYOUTS[name]
        for key, value in getattr(changes, name).items():
            text = None if value is None else json.encode(value).decode()
            yield layout.kind, layout.write_key(key), text
