"""One entry of the `metrics:` section, laid over its preset."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import PlainValidator, ValidationInfo, field_validator, model_validator

from alerter.config.document import Document
from alerter.config.fields import (
    Filled,
    Flag,
    Many,
    Misplaced,
    Period,
    Text,
    TokenLogin,
    Url,
    choice,
    context_of,
    folded,
    reads,
    text_of,
)
from alerter.config.series import Series, TagValue, metric_for, overlay
from alerter.core import units

# Each has a class in metrics/stores/registry.py.
METRIC_SOURCES = ("influx", "prometheus", "ganglia", "gridengine", "demo")
POLLED = ("ganglia", "gridengine")  # they know only the present
_FOLDER = Path(__file__).parent.parent / "metrics" / "presets"
PRESETS = sorted(path.stem for path in _FOLDER.glob("*.yaml"))


@cache
def preset(name: str) -> dict[str, Any]:
    return dict(Document(_FOLDER / f"{name}.yaml").data)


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
    source: Annotated[str, choice(*METRIC_SOURCES)] = "influx"
    url: Url = ""
    database: Text = ""
    retention_policy: Text = ""
    headers: dict[Annotated[str, reads(_header_name)], Annotated[str, reads(_header_value)]] = {}
    params: dict[str, Many[Text]] = {}
    preset: Annotated[str, choice(*PRESETS)] = ""
    interval: Period = 60
    lag: Annotated[float, PlainValidator(_lag)] = 120
    polls_processes: Flag = False  # so it misses those that live between two samples
    host_tag: Annotated[Many[Text], Filled] = ["host"]  # the first that a series has
    gpu_tag: Many[Text] = []
    hosts: dict[str, Text] = {}  # the scheduler's name, by the collector's
    where: dict[str, TagValue] = {}
    series: dict[str, Many[Series]] = {}

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        data = super().prepared(data)
        source = str(data.get("source", "")).strip().lower()
        if source in PRESETS and not {"preset", "series"} & set(data):
            data |= {"preset": source}
        name, own = str(data.get("preset", "")).strip().lower(), folded(data.get("series", {}))
        if not isinstance(own, dict):
            return data
        base = preset(name) if name in PRESETS else {}
        known = base.get("series", {})
        series = known | {key: overlay(known.get(key), folded(each)) for key, each in own.items()}
        if source == "prometheus":
            base = {"host_tag": "instance"} | base
        return base | data | {"series": {key: each for key, each in series.items() if each}}

    @field_validator("series")
    @classmethod
    def _declare(
        cls, series: dict[str, list[Series]], info: ValidationInfo
    ) -> dict[str, list[Series]]:
        known = context_of(info).metrics
        for name, alternatives in series.items():
            metric = metric_for(name, alternatives)
            if known.setdefault(name, metric) != metric:
                raise Misplaced(f"another source gives {name} as a {known[name].kind}", name)
        return series

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.series:
            raise ValueError(f'name a "preset" ({", ".join(PRESETS)}), or map "series"')
        if self.preset and (fitting := preset(self.preset)["source"]) != self.source:
            raise Misplaced(f'preset "{self.preset}" is for "source: {fitting}"', "preset")
        if self.source == "influx":
            self._complete_for_influx()
        if self.source in POLLED:
            self._complete_for_polled()
        if self.source == "prometheus":
            self._complete_for_prometheus()
        else:
            self._refuse(("headers", "params"), ("job_from",), 'it is for "source: prometheus"')
        return self

    def _complete_for_influx(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise Misplaced('InfluxDB needs a "url" like http://localhost:8086', "url")
        if not self.database:
            raise ValueError('InfluxDB needs a "database"')
        for name, alternatives in self.series.items():
            if not all(series.measurement for series in alternatives):
                raise Misplaced(f'{name} needs a "measurement"', "series", name)

    def _complete_for_prometheus(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise Misplaced('Prometheus needs a "url" like http://localhost:9090', "url")
        self._refuse(("database", "retention_policy"), (), "it is InfluxDB's")
        self._refuse((), ("measurement", "plus"), 'Prometheus has only metrics, named in "field"')
        for name in {"query", "time"} & set(self.params):
            raise Misplaced(f'leave "{name}" out: each request has its own', "params", name)

    def _complete_for_polled(self) -> None:
        unused = ["database", "retention_policy", "username", "ca_file", "token_file", "token_env"]
        unused += ["password_file", "password_env", *["url"] * (self.source == "gridengine")]
        self._refuse(unused, ("measurement", "plus"), f"{self.source} has no use for it")
        url = urlsplit(self.url)
        if self.source == "ganglia" and not (url.scheme == "tcp" and url.hostname and url.port):
            example = "tcp://localhost:8651 (gmetad) or tcp://localhost:8649 (gmond)"
            raise Misplaced(f'Ganglia needs a "url" like {example}', "url")

    def _refuse(self, keys: Sequence[str], of_series: Sequence[str], why: str) -> None:
        """Keys that this source would ignore."""
        for key in keys:
            if getattr(self, key):
                raise Misplaced(f'leave "{key}" out: {why}', key)
        for key, (name, alternatives) in product(of_series, self.series.items()):
            if any(getattr(series, key) for series in alternatives):
                raise Misplaced(f'leave "{key}" out of {name}: {why}', "series", name)

    @property
    def name(self) -> str:
        """For messages. The URL holds no secret."""
        return " ".join(filter(None, (self.source, self.url, self.database)))
