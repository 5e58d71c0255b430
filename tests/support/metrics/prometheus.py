"""A real Prometheus and a real VictoriaMetrics. Both are filled by remote write."""

import struct
import subprocess
from contextlib import suppress
from itertools import count

import requests

from tests.support.servers import free_port, need, wait_for


class PrometheusServer:
    """Takes samples of the last day, in any order."""

    program = "prometheus"

    def __init__(self, folder, prefix="", settings="", flags=()):
        """`prefix` is a base path, and `settings` are further lines of prometheus.yml."""
        self.flags = flags
        self.address, self.folder, self.prefix = f"127.0.0.1:{free_port()}", folder, prefix
        self.url, self.settings, self._numbers = f"http://{self.address}{prefix}", settings, count()

    def options(self):
        config = self.folder / "prometheus.yml"
        config.write_text("storage: {tsdb: {out_of_order_time_window: 1d}}\n" + self.settings)
        return [
            f"--config.file={config}",
            f"--storage.tsdb.path={self.folder}/data",
            f"--web.listen-address={self.address}",
            f"--web.route-prefix={self.prefix or '/'}",
            "--web.enable-remote-write-receiver",
        ]

    def __enter__(self):
        need(self.program)
        with (self.folder / "log").open("ab") as log:
            command = [self.program, *self.options(), *self.flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_for(self._ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _ready(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/api/v1/query?query=1", timeout=60).ok

    def write(self, series):
        """Each series is a name, its labels, and its pairs of a time in seconds and a value."""
        message = b"".join(_field(1, _series(*each)) for each in series)
        # Snappy, as one literal: the length, then the tag that announces four bytes of length.
        body = _varint(len(message)) + b"\xfc" + struct.pack("<I", len(message) - 1) + message
        reply = requests.post(f"{self.url}/api/v1/write", body, timeout=300)
        assert reply.status_code == 204, reply.text

    def cluster(self):
        """A part of the server that no other test sees."""
        return Cluster(self, f"c{next(self._numbers)}")


class VictoriaServer(PrometheusServer):
    program = "victoria-metrics"

    def options(self):
        return [
            f"-storageDataPath={self.folder}/data",
            f"-httpListenAddr={self.address}",
            f"-http.pathPrefix={self.prefix}",
            "-memory.allowedBytes=256MB",
        ]

    def write(self, series):
        super().write(series)
        requests.get(f"{self.url}/internal/force_flush", timeout=60).raise_for_status()


class Cluster:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def write(self, series):
        self.server.write((n, {"cluster": self.name, **labels}, s) for n, labels, s in series)

    def steady(self, name, labels, value, start, end, step=30):
        """`value` is a number, or a function from the time to a number or to None."""
        made = ((t, value(t) if callable(value) else value) for t in range(start, end, step))
        self.write([(name, labels, [(t, v) for t, v in made if v is not None])])

    def source(self, preset, **settings):
        """An entry for `metrics:`."""
        return {
            "url": self.server.url,
            "preset": preset,
            "where": {"cluster": self.name},
        } | settings


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _series(name, labels, samples):
    """The protocol buffer TimeSeries of Prometheus's remote.proto."""
    pairs = sorted({"__name__": name, **labels}.items())
    texts = [_field(1, key.encode()) + _field(2, str(value).encode()) for key, value in pairs]
    points = [struct.pack("<BdB", 9, value, 16) + _varint(round(t * 1000)) for t, value in samples]
    return b"".join([*(_field(1, each) for each in texts), *(_field(2, each) for each in points)])
