"""`/metrics` and `/healthz`, as a WSGI application, so that a site can alert on the alerter."""

from collections.abc import Iterable, Iterator
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from alerter.core.memory.tracks import held_groups
from alerter.core.rules.counts import count_jobs
from alerter.observation.cycle_result import CycleResult
from alerter.service.runner import CYCLE


class Health(Collector):
    """The daemon's thread replaces whole values, so the server's threads need no lock."""

    def __init__(self) -> None:
        self._cycles = 0
        self._working = {"rules": True}
        self._latest: list[Metric] = []
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._metrics = make_wsgi_app(registry)

    def reloaded(self, accepted: bool) -> None:
        """Notes whether an edited rules.yaml was accepted."""
        self._working = self._working | {"rules": accepted}

    def halted(self) -> None:
        """Notes that a cycle did not reach its end."""
        self._working = self._working | {CYCLE: False}

    def finished(self, cycle: CycleResult, failures: dict[str, str], seconds: float) -> None:
        """Takes the figures of a cycle that did."""
        view, plan, now = cycle.view, cycle.plan, cycle.at
        parts = [CYCLE, *view.sources, "mail", "cancel", *failures]
        working = {part: part not in failures for part in parts}
        self._working = working | {"rules": self._working["rules"]}
        counts = count_jobs(plan.judgements, view.roster, now)
        del counts["running"]  # it is the sum of the others
        holding = plan.tripped or bool(held_groups(cycle.memory.trips))
        gauges = {
            "last_cycle_timestamp_seconds": ("When the last finished cycle began", now),
            "last_cycle_duration_seconds": ("How long it took", seconds),
            "outbox_mails": ("Mails that are stored and not yet sent", len(cycle.memory.outbox)),
            "breaker_holding": ("1 while the breaker holds notices", holding),
        }
        self._latest = [
            _labelled("alerter_jobs", "Running jobs", "verdict", counts.items()),
            *(GaugeMetricFamily(f"alerter_{name}", *gauge) for name, gauge in gauges.items()),
        ]
        self._cycles += 1

    def collect(self) -> Iterator[Metric]:
        """The metrics, as prometheus_client asks for them."""
        yield CounterMetricFamily("alerter_cycles", "Finished cycles", self._cycles)
        yield _labelled("alerter_working", "0 while a part fails", "part", self._working.items())
        yield from self._latest

    def __call__(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            reply: Iterable[bytes] = self._metrics(environ, respond)
            return reply
        if environ["PATH_INFO"] != "/healthz":
            status, text = "404 Not Found", b"not found\n"
        elif self._cycles:
            status, text = "200 OK", b"ok\n"
        else:
            status, text = "503 Service Unavailable", b"no cycle has finished yet\n"
        respond(status, [("Content-Type", "text/plain")])
        return [text]


def _labelled(name: str, about: str, label: str, values: Iterable[tuple[str, float]]) -> Metric:
    family = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family
