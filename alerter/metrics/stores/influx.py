"""InfluxDB, through InfluxQL."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, count
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
import numpy as np
from influxdb import InfluxDBClient
from influxdb.exceptions import InfluxDBClientError, InfluxDBServerError
from msgspec import Struct

from alerter import http
from alerter.config.metrics import MetricsSection
from alerter.config.series import is_pattern
from alerter.core.errors import Failure
from alerter.core.roster import Floats, Ints
from alerter.metrics.stores.query import MetricStore, Points, Query, Tags
from alerter.metrics.stores.splitting import TooLarge, read_in_pieces

T = TypeVar("T")
# For up to so many intervals the server is quicker with tags as columns than with GROUP BY.
_FEW_INTERVALS = 8
# Version 3 refuses a range before it sends a row, and so does a proxy that has waited too long.
_REFUSED = re.compile(r"(?i)file limit|parquet files|resources exhausted|gateway time-?out")
# Versions 1 and 2 can also stop a query that has begun to answer.
_STOPPED = re.compile(r"(max-select-point|max-select-series|query-timeout) limit exce+d")


class _Series(Struct, Generic[T], gc=False):
    values: list[T] = []
    tags: dict[str, str] = {}
    partial: bool = False


class _Result(Struct, Generic[T]):
    series: list[_Series[T]] = []
    error: str = ""
    partial: bool = False


class _Chunk(Struct, Generic[T]):
    results: list[_Result[T]] = []
    error: str = ""


@cache
def _decoder(fields: int, tags: int) -> msgspec.json.Decoder[Any]:
    chunk: Any = _Chunk
    row = tuple.__class_getitem__((int, *[float | None] * fields, *[str | None] * tags))
    return msgspec.json.Decoder(chunk[row])


def _quoted(text: str, quote: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("\n", "\\n").replace(quote, f"\\{quote}")
    return quote + escaped + quote


def _name(text: str) -> str:
    return _quoted(text, '"')


def _filter(tag: str, value: str) -> str:
    if not is_pattern(value):
        return f"{_name(tag)} = " + _quoted(value, "'")
    escaped = re.sub(r"\\.|/", lambda m: m[0] if m[0] != "/" else r"\/", value[1:-1])
    return f"{_name(tag)} =~ /{escaped}/"


class InfluxStore(MetricStore):
    """The `MetricStore` for `source: influx`."""

    def __init__(self, section: MetricsSection) -> None:
        self.section = section
        url = urlsplit(section.url)
        secure = url.scheme == "https"
        self._http = http.Client(
            section.url, section.timeout, section.ca_file, follow_redirects=True
        )
        self._client = InfluxDBClient(
            session=self._http.session,
            host=f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname,
            port=url.port or (443 if secure else 80),
            path=url.path,
            username=None,
            password=None,
            ssl=secure,
            verify_ssl=self._http.session.verify,
            timeout=section.timeout,
            retries=1,
        )

    def fetch(self, query: Query, start: float, end: float) -> Points:
        keys: dict[Tags, int] = defaultdict(count().__next__)  # numbered as they come
        chunks = [(np.zeros(0, np.intp), np.zeros((0, len(query.fields) + 1)))]

        def read(since: float, stop: float) -> int:
            whole = list(self._chunks(query, since, stop, keys))
            chunks.extend(whole)
            return sum(len(table) for _, table in whole)

        read_in_pieces(read, start, end, math.ceil(end - start) + 1, self.section.interval)
        series, table = (np.concatenate(each) for each in zip(*chunks, strict=True))
        return Points(list(keys), series, table[:, 0] / 1000, table[:, 1:])

    def _chunks(
        self, query: Query, start: float, end: float, keys: dict[Tags, int]
    ) -> Iterator[tuple[Ints, Floats]]:
        """Yields the rows of one reply: their series' numbers, and their times and fields."""
        statement, grouped = self.statement(query, start, end)
        fields = len(query.fields)
        found = _series(self.reply(statement), _decoder(fields, 0 if grouped else len(query.tags)))
        blank = ("",) * len(query.tags)
        for chunk in found:
            rows = list(chain.from_iterable(series.values for series in chunk))
            if not rows:
                continue
            if grouped:
                own = [keys[tuple(map(series.tags.get, query.tags, blank))] for series in chunk]
                positions = np.repeat(own, [len(series.values) for series in chunk])
                flat = np.array(list(chain.from_iterable(rows)), float)
                yield positions, flat.reshape(-1, fields + 1)
            else:
                cells, width = list(chain.from_iterable(rows)), len(rows[0])
                columns = [cells[number::width] for number in range(width)]
                tags = (
                    column if all(column) else [value or "" for value in column]
                    for column in columns[fields + 1 :]
                )
                named = map(keys.__getitem__, zip(*tags, strict=True))
                positions = np.fromiter(named, np.intp, len(rows))
                yield positions, np.array(columns[: fields + 1], float).T

    def statement(self, query: Query, start: float, end: float) -> tuple[str, bool]:
        """Returns the InfluxQL for the query, and whether it groups by tags."""
        grouped = end - start > _FEW_INTERVALS * self.section.interval
        columns = [f"{_name(field)}::field" for field in query.fields]
        columns += [] if grouped else [f"{_name(tag)}::tag" for tag in query.tags]
        conditions = [f"time >= {round(start * 1000)}ms", f"time < {round(end * 1000)}ms"]
        conditions += (_filter(tag, value) for tag, value in query.where)
        text = (
            f"SELECT {', '.join(columns)} FROM {_name(query.measurement)} "
            f"WHERE {' AND '.join(conditions)}"
        )
        if grouped:
            text += f" GROUP BY {', '.join(map(_name, query.tags))}"
        return text, grouped

    def reply(self, statement: str) -> Iterator[bytes]:
        """Yields the server's reply. It is chunked, since a row limit cuts any other short."""
        pieces = self._ask(statement, "true")
        if first := next(pieces, b""):
            yield from chain([first], pieces)
        else:
            # With no rows InfluxDB 3 sends no chunk at all, which a broken proxy could do too.
            yield from self._ask(statement, "false")

    def _ask(self, statement: str, chunked: str) -> Iterator[bytes]:
        section = self.section
        form = {"q": statement, "db": section.database, "epoch": "ms", "chunked": chunked}
        form |= {"rp": section.retention_policy} if section.retention_policy else {}
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "identity",  # compressing costs the server more than the query
            "Content-Type": "application/x-www-form-urlencoded",
        }
        if section.username:
            self._client.switch_user(
                section.username, (section.password() or section.token()).encode()
            )
        elif token := section.token():
            headers["Authorization"] = f"Token {token}"
        try:
            reply = self._http.send(
                lambda: self._client.request(
                    "query", "POST", data=urlencode(form), stream=True, headers=headers
                )
            )
        except InfluxDBClientError as error:
            raise self._failure(f"HTTP {error.code}", error.content) from None
        except InfluxDBServerError as error:
            raise self._failure("server error", error.args[0]) from None
        yield from reply.pieces()

    def _failure(self, heading: str, content: str | bytes) -> Failure:
        text = content.decode(errors="replace") if isinstance(content, bytes) else content
        brief = " ".join(self._http.without_secrets(text).split())[:200]
        return _kind_of_error(text, begun=False)(f"{heading}: {brief}")


def _kind_of_error(text: str, begun: bool) -> type[Failure]:
    """Tells by an error's text whether a shorter range may help. `begun` is whether rows came."""
    return TooLarge if _STOPPED.search(text) or (not begun and _REFUSED.search(text)) else Failure


def _series(
    pieces: Iterable[bytes], decoder: msgspec.json.Decoder[Any]
) -> Iterator[list[_Series[Any]]]:
    """Yields the series of a few chunks at a time. Raises Failure unless the reply is whole.

    Every chunk but the last says that more will follow.
    """
    begun, complete, rest = False, False, b""
    for piece in chain(pieces, [b"\n"]):
        lines, _, rest = (rest + piece).rpartition(b"\n")
        try:
            chunks: list[_Chunk[Any]] = decoder.decode_lines(lines.decode(errors="replace"))
        except msgspec.DecodeError as error:
            raise Failure(f"the reply is not InfluxDB's, or is cut short: {error}") from None
        results = [result for chunk in chunks for result in chunk.results]
        errors = [chunk.error for chunk in chunks] + [result.error for result in results]
        begun = begun or any(result.series for result in results)
        if problem := next(filter(None, errors), ""):
            raise _kind_of_error(problem, begun)(problem)
        if results:
            last = results[-1]
            complete = not last.partial and not any(series.partial for series in last.series)
            yield [series for result in results for series in result.series]
    if not complete:
        raise Failure("the reply was cut short")
