"""Prometheus, and what speaks its API: VictoriaMetrics, Thanos and Mimir.

Only raw samples are asked for. A range query would repeat a dead node's last value for five
minutes, and `rate` would spread two samples over its whole window.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
from msgspec import Struct

from alerter import http
from alerter.config.metrics import MetricsSection
from alerter.config.series import is_pattern
from alerter.core.errors import Failure
from alerter.core.roster import Floats
from alerter.metrics.stores.query import Join, MetricStore, Points, Query, Tags, moments
from alerter.metrics.stores.splitting import TooLarge, read_in_pieces

Labels = dict[str, str]
_Found = tuple[Labels, Floats]  # a series, and its samples' times and values as two columns

_FIRST_INTERVALS = 8  # asked for at once while it is unknown how many samples they hold
_LONGEST_LIST = 6000  # characters of values in one query
_JOIN_REACH = 3  # intervals for which a joined tag holds after its last sample
_TOO_LARGE = (422, 503, 504)  # too many samples; the server's timeout; a proxy's timeout
_SERVER_TIME = 0.9  # the share of `timeout` that the server gets, so that it gives up before we do


class _Series(Struct, gc=False):
    metric: Labels
    values: list[tuple[float, str]] = []


class _Data(Struct):
    result: list[_Series]


class _Reply(Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


def selector(names: Sequence[str], where: Iterable[tuple[str, str]]) -> str:
    """Returns the PromQL that selects these metrics, where the labels have these values."""
    name = names[0] if len(names) == 1 else f"/^({'|'.join(map(re.escape, names))})$/"
    return "{" + ",".join(_matcher(*each) for each in (("__name__", name), *where)) + "}"


def _matcher(label: str, value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", label):
        label = _quoted(label)  # as Prometheus 3 takes it
    if not is_pattern(value):
        return f"{label}={_quoted(value)}"
    # The servers anchor a pattern, and look up a plain list of words without a scan.
    words = re.fullmatch(r"/\^\(((?:[\w|:]|\\\.)+)\)\$/", value)
    return f"{label}=~{_quoted(words[1] if words else f'.*(?:{value[1:-1]}).*')}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class PrometheusStore(MetricStore):
    """The `MetricStore` for `source: prometheus`."""

    def __init__(self, section: MetricsSection) -> None:
        self.section = section
        self._http = http.Client(section.url, section.timeout, section.ca_file)

    def fetch(self, query: Query, start: float, end: float) -> Points:
        found = self.samples(selector(query.fields, query.where), start, end)
        if query.join and found:
            found = list(self._joined(found, query.join, start, end))
        return _points(found, query)

    def samples(self, selected: str, start: float, end: float) -> list[_Found]:
        """Returns a selector's samples. A long time is read in pieces, so a series can repeat."""
        found: list[_Found] = []

        def read(since: float, stop: float) -> int:
            count = 0
            # Servers differ on a range's edges, so it reaches beyond ours and is cut here.
            for series in self.ask(f"{selected}[{math.ceil(stop - since) + 1}s]", stop):
                table = _table(series)
                table = table[(table[:, 0] >= since) & (table[:, 0] < stop)]
                if len(table):
                    found.append((series.metric, table))
                    count += len(table)
            return count

        interval = self.section.interval
        read_in_pieces(read, start, end, _FIRST_INTERVALS * interval, interval)
        return found

    def _joined(
        self, found: list[_Found], join: Join, start: float, end: float
    ) -> Iterator[_Found]:
        """Yields each series once for every value of the joined tag, cut to the time it held."""
        reach = _JOIN_REACH * self.section.interval
        claims: dict[Tags, dict[str, tuple[float, float]]] = defaultdict(dict)
        # A query about a few nodes must not read the whole cluster's claims.
        own, theirs = join.match[0]
        values = "|".join(map(re.escape, sorted({labels.get(own, "") for labels, _ in found})))
        where = [
            *join.where,
            *([(theirs, f"/^({values})$/")] if len(values) < _LONGEST_LIST else []),
        ]
        for labels, table in self.samples(selector([join.field], where), start - reach, end):
            jobs = claims[tuple(labels.get(theirs, "") for _, theirs in join.match)]
            for value in np.unique(table[:, 1][table[:, 1] > 0]):
                job = f"{value:.0f}" if join.tag == join.field else labels.get(join.tag, "")
                times = table[table[:, 1] == value, 0]
                first, last = jobs.get(job, (math.inf, 0))
                jobs[job] = min(first, times[0]), max(last, times[-1])
        for labels, table in found:
            shared = tuple(labels.get(own, "") for own, _ in join.match)
            for job, (first, last) in claims[shared].items() if any(shared) else ():
                claimed = table[(table[:, 0] >= first) & (table[:, 0] <= last + reach)]
                if len(claimed):
                    yield labels | {join.tag: job}, claimed

    def ask(self, expression: str, at: float) -> list[_Series]:
        """Returns the whole result of an instant query, or raises Failure."""
        form = {"query": expression, "time": f"{at:.3f}"}
        if "timeout" not in self.section.params:
            form["timeout"] = f"{_SERVER_TIME * self.section.timeout:.3f}"
        status, body = self._post(form)
        kind = TooLarge if status in _TOO_LARGE else Failure
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except msgspec.DecodeError as error:
            if status != 200:
                raise kind(f"HTTP {status}: {self._brief(body)}") from None
            raise Failure(f"the reply is not Prometheus's, or is cut short: {error}") from None
        if status != 200 or reply.status != "success" or reply.data is None:
            raise kind(f"HTTP {status}: {self._brief(reply.error or body)}")
        if reply.warnings or reply.is_partial:
            why = "; ".join(reply.warnings or ["a storage node did not answer"])
            raise Failure(f"the reply may be incomplete: {self._brief(why)}")
        return reply.data.result

    def _post(self, form: dict[str, str]) -> tuple[int, str]:
        section, login = self.section, None
        headers = dict(section.headers)
        if section.username:
            login = section.username, section.password() or section.token()
        elif token := section.token():
            headers["Authorization"] = f"Bearer {token}"
        reply = self._http.request(
            "POST", "/api/v1/query", headers=headers, params=section.params, body=form, login=login
        )
        body = reply.text()
        if reply.is_redirect:
            target = self._brief(reply.headers["Location"].partition("?")[0])
            raise Failure(f'HTTP {reply.status}: it redirects to {target}. Check "url"')
        return reply.status, body

    def _brief(self, text: str) -> str:
        """Shortens an error's text in the middle: VictoriaMetrics puts the cause at the end."""
        text = " ".join(self._http.without_secrets(text)[:50_000].split())
        return text if len(text) <= 400 else f"{text[:100]} ... {text[-295:]}"


def _table(series: _Series) -> Floats:
    try:
        return np.array(series.values, float).reshape(-1, 2)
    except ValueError:
        raise Failure("the reply holds a sample that is not a number") from None


def _points(found: list[_Found], query: Query) -> Points:
    """Metrics with the same labels, sampled together, become the fields of one point."""
    keys: dict[Tags, int] = {}
    origins: dict[frozenset[tuple[str, str]], int] = {}
    numbered = []
    for labels, _ in found:
        rest = frozenset(each for each in labels.items() if each[0] != "__name__")
        key = tuple(labels.get(tag, "") for tag in query.tags)
        if (name := labels.get("__name__")) not in query.fields:
            raise Failure("the reply holds a metric that was not asked for")
        origin = origins.setdefault(rest, len(origins))
        numbered.append((keys.setdefault(key, len(keys)), origin, query.fields.index(name)))
    lengths = [len(table) for _, table in found]
    series, sources, column = np.repeat(np.array(numbered, np.intp).reshape(-1, 3), lengths, 0).T
    times, samples = np.concatenate([np.zeros((0, 2)), *(table for _, table in found)]).T
    firsts, numbers = moments(sources, times)
    values = np.full((len(firsts), len(query.fields)), np.nan)
    values[numbers, column] = samples
    order = np.argsort(times[firsts], kind="stable")
    return Points(list(keys), series[firsts][order], times[firsts][order], values[order])
