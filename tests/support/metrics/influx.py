"""A real InfluxDB."""

import subprocess
from itertools import count

import requests

from tests.support.servers import free_port, listens, wait_for


class InfluxServer:
    def __init__(self, folder, http=""):
        """`http` holds further lines for that section of its configuration."""
        self.port, self.folder, self._numbers = free_port(), folder, count()
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "influxdb.conf").write_text(
            f"reporting-enabled = false\nbind-address = '127.0.0.1:{free_port()}'\n"
            f"[meta]\ndir = '{folder}/meta'\n"
            f"[data]\ndir = '{folder}/data'\nwal-dir = '{folder}/wal'\nquery-log-enabled = false\n"
            "[monitor]\nstore-enabled = false\n"
            f"[http]\nbind-address = '127.0.0.1:{self.port}'\nlog-enabled = false\n{http}\n"
        )

    def __enter__(self):
        with (self.folder / "log").open("ab") as log:
            command = ["influxd", "-config", self.folder / "influxdb.conf"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(lambda: listens(self.port))
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def database(self, **options):
        """A new, empty one. The options are those of requests."""
        return Database(self.url, f"db{next(self._numbers)}", options)


class Database:
    def __init__(self, url, name, options):
        self.url, self.name, self.options = url, name, options
        self.query(f"CREATE DATABASE {name}")

    def query(self, statement):
        form = {"q": statement, "db": self.name}
        reply = requests.post(f"{self.url}/query", form, timeout=60, **self.options)
        reply.raise_for_status()
        return reply.json()

    def write(self, lines):
        """Line protocol, with times in seconds."""
        reply = requests.post(
            f"{self.url}/write?db={self.name}&precision=s",
            "\n".join(lines).encode(),
            timeout=300,
            **self.options,
        )
        assert reply.status_code == 204, reply.text

    def steady(self, series, fields, start, end, step=60):
        """`fields` is text, or a function from the time to text or to None."""
        made = ((t, fields(t) if callable(fields) else fields) for t in range(start, end, step))
        self.write(f"{series} {text} {time}" for time, text in made if text)

    def source(self, preset="telegraf", **settings):
        """An entry for `metrics:`."""
        return {"url": self.url, "database": self.name, "preset": preset, **settings}
