"""One entry of the `metrics:` section, with its preset's values as defaults."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import ValidationInfo, field_validator, model_validator

from alerter.config.document import Document
from alerter.config.fields import (
    Filled,
    Flag,
    Many,
    Misplaced,
    Period,
    Reader,
    Text,
    TokenLogin,
    Url,
    choice,
    context_of,
    folded,
    reads,
    text_of,
)
from alerter.config.series import Series, TagValue, metric_for, overlay, with_source_tags
from alerter.core import units

# Each has a class in metrics/stores/registry.py.
METRIC_SOURCES = ("influx", "prometheus", "ganglia", "gridengine", "demo")
POLLED = ("ganglia", "gridengine")  # they know only the present
_PRESET_FOLDER = Path(__file__).parent.parent / "metrics" / "presets"
PRESETS = sorted(path.stem for path in _PRESET_FOLDER.glob("*.yaml"))


@cache
def preset(name: str) -> dict[str, Any]:
    """Reads a preset's file, as data that is not yet validated."""
    return dict(Document(_PRESET_FOLDER / f"{name}.yaml").data)


def _lag(value: Any, info: ValidationInfo) -> float:
    if counted := re.fullmatch(r"([0-9]{1,4}) intervals", text_of(value)):
        return int(counted[1]) * float(info.data.get("interval", 0))
    return units.duration(text_of(value))


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", text):
        raise ValueError("a header's name has letters, digits and hyphens")
    if text.lower() == "authorization":
        raise ValueError("keep secrets out of this file: use token_file, or password_file")
    return text


def _header_value(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header is one line of ASCII")
    return text


class MetricsSection(TokenLogin):
    """One source of metrics. Its preset can replace the defaults below."""

    source: Annotated[str, choice(*METRIC_SOURCES)] = "influx"
    """The kind of store."""
    url: Url = ""
    """Where the store is. For Prometheus, all that comes before `/api/v1/query`."""
    database: Text = ""
    """InfluxDB only: the database or bucket."""
    retention_policy: Text = ""
    """InfluxDB only. Default: the database's."""
    headers: dict[
        Annotated[str, reads(_header_name, "text")], Annotated[str, reads(_header_value, "text")]
    ] = {}
    """Prometheus only: sent with each request. Not for secrets."""
    params: dict[str, Many[Text]] = {}
    """Prometheus only: added to each request's URL. A list repeats its parameter."""
    preset: Annotated[str, choice(*PRESETS)] = ""
    """The collector that fills the store."""
    interval: Period = 60
    """How often the collector samples. If this is too short, samples seem missing and jobs are
    `unknown`.
    """
    lag: Annotated[float, Reader(_lag, kind="duration")] = 120
    """How late a sample can arrive: a later one can be missed. Windows end this long before
    now. Also takes the form `40 intervals`.
    """
    polls_processes: Flag = False
    """The collector misses short-lived processes. `doctor` then objects to rules that cancel by
    its data.
    """
    host_tag: Annotated[Many[Text], Filled] = ["host"]
    """The tag that names the node: the first of these that a series has, other than `localhost`.
    `gpu01`, `gpu01.example.edu` and `gpu01:9400` are one node. Default: `host`; in Prometheus,
    `instance`.
    """
    gpu_tag: Many[Text] = []
    """The tag that holds the scheduler's index of a GPU."""
    hosts: dict[str, Text] = {}
    """From the collector's node names to the scheduler's, where they differ: `{gpu01-ib:
    gpu01}`.
    """
    where: dict[str, TagValue] = {}
    """Tags that every series must have: `{cluster: orion}`. `/.../` is a regular expression."""
    series: dict[str, Many[Series]] = {}
    """Changes to the preset, or the site's own series, by metric."""

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Fills in the preset's values, and merges the site's series into the preset's."""
        data = super().prepared(data)
        source = str(data.get("source", "")).strip().lower()
        if source in PRESETS and not {"preset", "series"} & set(data):
            data |= {"preset": source}
        name, own = str(data.get("preset", "")).strip().lower(), folded(data.get("series", {}))
        if not isinstance(own, dict):
            return data
        base = preset(name) if name in PRESETS else {}
        known = {key: with_source_tags(each, data) for key, each in base.get("series", {}).items()}
        series = known | {key: overlay(known.get(key), folded(each)) for key, each in own.items()}
        if source == "prometheus":
            base = {"host_tag": "instance"} | base
        return base | data | {"series": {key: each for key, each in series.items() if each}}

    @field_validator("series")
    @classmethod
    def _register_metrics(
        cls, series: dict[str, list[Series]], info: ValidationInfo
    ) -> dict[str, list[Series]]:
        known = context_of(info).metrics
        for name, alternatives in series.items():
            metric = metric_for(name, alternatives)
            if known.setdefault(name, metric) != metric:
                raise Misplaced(f"another source gives {name} as a {known[name].kind}", name)
        return series

    @model_validator(mode="after")
    def _check_keys_of_source(self) -> Self:
        if not self.series:
            raise ValueError(f'name a "preset" ({", ".join(PRESETS)}), or map "series"')
        if self.preset and (fitting := preset(self.preset)["source"]) != self.source:
            raise Misplaced(f'preset "{self.preset}" is for "source: {fitting}"', "preset")
        if self.source == "influx":
            self._check_influx_keys()
        if self.source in POLLED:
            self._check_polled_keys()
        if self.source == "prometheus":
            self._check_prometheus_keys()
        else:
            why = 'it is for "source: prometheus"'
            self._refuse_keys(("headers", "params"), ("job_from", "gpu_from"), why)
        for name, alternatives in self.series.items():
            if any(series.gpu_from and not self.gpu_tags(series) for series in alternatives):
                raise Misplaced(f'"gpu_from" in {name} needs a "gpu_tag"', "series", name)
        return self

    def _check_influx_keys(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise Misplaced('InfluxDB needs a "url" like http://localhost:8086', "url")
        if not self.database:
            raise ValueError('InfluxDB needs a "database"')
        for name, alternatives in self.series.items():
            if not all(series.measurement for series in alternatives):
                raise Misplaced(f'{name} needs a "measurement"', "series", name)
            if not all(count.measurement for series in alternatives for count in series.cpus_from):
                raise Misplaced(f'"cpus_from" in {name} needs a "measurement"', "series", name)

    def _check_prometheus_keys(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise Misplaced('Prometheus needs a "url" like http://localhost:9090', "url")
        self._refuse_keys(("database", "retention_policy"), (), "it is InfluxDB's")
        self._refuse_keys(
            (), ("measurement", "plus"), 'Prometheus has only metrics, named in "field"'
        )
        for name in {"query", "time"} & set(self.params):
            raise Misplaced(f'leave "{name}" out: each request has its own', "params", name)

    def _check_polled_keys(self) -> None:
        unused = ["database", "retention_policy", "username", "ca_file", "token_file", "token_env"]
        unused += ["password_file", "password_env"]
        if self.source == "gridengine":
            unused.append("url")
        self._refuse_keys(unused, ("measurement", "plus"), f"{self.source} has no use for it")
        url = urlsplit(self.url)
        if self.source == "ganglia" and not (url.scheme == "tcp" and url.hostname and url.port):
            example = "tcp://localhost:8651 (gmetad) or tcp://localhost:8649 (gmond)"
            raise Misplaced(f'Ganglia needs a "url" like {example}', "url")

    def _refuse_keys(self, keys: Sequence[str], of_series: Sequence[str], why: str) -> None:
        """Raises an error for a key, of the source or of a series, that would have no effect."""
        for key in keys:
            if getattr(self, key):
                raise Misplaced(f'leave "{key}" out: {why}', key)
        for key, (name, alternatives) in product(of_series, self.series.items()):
            if any(getattr(series, key) for series in alternatives):
                raise Misplaced(f'leave "{key}" out of {name}: {why}', "series", name)

    def gpu_tags(self, series: Series) -> list[str]:
        """Returns the tags that name a GPU in this series."""
        return self.gpu_tag if series.gpu_tag is None else series.gpu_tag

    def filters(self, metric: str, series: Series) -> list[tuple[str, str]]:
        """Returns each tag and value that the data of this series must have.

        A tag in the site's own series replaces the source's filter. One in a preset adds to it.
        """
        merged = list((self.where | series.where).items())
        if not (self.preset and self.where.keys() & series.where.keys()):
            return merged
        known = with_source_tags(preset(self.preset)["series"].get(metric, []), {})
        of_preset = {pair for each in known for pair in each.get("where", {}).items()}
        hidden = [pair for pair in self.where.items() if pair not in merged]
        return merged + [(tag, own) for tag, own in hidden if (tag, series.where[tag]) in of_preset]

    def with_cpus_per_node(self, cpus_per_node: int) -> Self:
        """Returns the source without the collector's CPU count, if the site has set its own."""
        if not cpus_per_node:
            return self
        series = {
            name: [it.model_copy(update={"cpus_from": []}) if it.cpus_from else it for it in each]
            for name, each in self.series.items()
        }
        return self.model_copy(update={"series": series})

    @property
    def name(self) -> str:
        """The source's name in messages. It is safe to show, as a URL may hold no secret."""
        return " ".join(filter(None, (self.source, self.url, self.database)))
