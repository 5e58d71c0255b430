"""The real daemon, with a real InfluxDB and a real relay, each behind a proxy.

The rig is also its systemd, and its Slurm: `squeue` and `scancel` are scripts over a folder.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress

from tests.support.launch import launch
from tests.support.listings import record
from tests.support.proxy import Proxy
from tests.support.servers import wait_for
from tests.support.smtp import Relay

IDLE = "mean(gpu.util) < 5% over 20s"
SQUEUE = 'cat "$0.json"'
# A cancelled job is no longer running.
SCANCEL = """eval job=\\${$#}; cd "${0%/*}"
sed "/\\"job_id\\": $job,/s/RUNNING/REQUEUED/" squeue.json >left; mv left squeue.json
echo $job >>cancelled"""

PROGRAMS = {"squeue": SQUEUE, "scancel": SCANCEL, "sinfo": "", "sacct": ""}


class WatchedRelay(Relay):
    def on_mail(self):
        """Called when a mail is kept, before its sender hears so. May return another answer."""

    async def handle_DATA(self, *arguments):
        answer = await super().handle_DATA(*arguments)
        return self.on_mail() or answer


class Rig(ExitStack):
    def __init__(self, site, server, monkeypatch, **relay_options):
        super().__init__()
        self.site, self.database, self.state = site, server.database(), site.folder / "state/db"
        self.relay = self.enter_context(WatchedRelay(**relay_options))
        self.to_relay = self.enter_context(Proxy(self.relay.port))
        self.to_influx = self.enter_context(Proxy(server.port))
        self.bin, self.records, self.process = site.folder / "bin", [], None
        self.bin.mkdir()
        for name, script in PROGRAMS.items():
            self.program(name, script)
        self.list()
        monkeypatch.setenv("PATH", f"{self.bin}:{os.environ['PATH']}")
        site.configure(
            every="1s",
            state="state/db",
            jobs={"source": "slurm"},
            metrics=self.database.source(url=self.to_influx.url, interval="1s", lag="0s"),
            mail=self.relay.section(port=self.to_relay.port, at_most_every="0s"),
            allow_cancel=True,
        )
        self.cancel_after("0s")
        self.told, self._address = [], uuid.uuid4().hex
        line = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        line.bind(f"\0{self._address}")
        self.callback(line.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._listen, args=[line], daemon=True).start()

    def _listen(self, line):
        with suppress(OSError):
            while message := line.recv(4096):
                self.told.append(message.decode())

    def cancel_after(self, wait):
        """carl's idle jobs are cancelled after a warning. Other owners are only told."""
        steps = [{"mail": "owner"}, {"after": wait, "cancel": True}]
        ladder = {"match": {"user": "carl"}, "when": IDLE, "steps": steps}
        idle = {"except": {"user": "carl"}, "when": IDLE}
        self.site.configure(rules={"idle": idle, "abandoned": ladder})

    def change(self, section, **settings):
        self.site.configure(**{section: self.site.settings[section] | settings})

    def program(self, name, script):
        draft = self.bin / "draft"
        draft.write_text(f"#!/bin/sh\n{script}\n")
        draft.chmod(0o755)
        draft.replace(self.bin / name)

    def job(self, user, util=0, **fields):
        """One with a GPU at that level, which may be a function of the time, or None."""
        number, now = len(self.records) + 1, int(time.time())
        fields = {"nodes": [f"n{number}"], "gres": "gpu:a100:1(IDX:0)"} | fields
        if util is not None:
            self.measure(number, util, now - 60, now + 240)
        self.records.append(record(number, now - 86400, user, **fields))
        self.list()
        return number

    def measure(self, job, util, start, end, gpu=0):
        level = util if callable(util) else lambda _: util
        series = f"nvidia_smi,host=n{job},index={gpu}"
        self.database.steady(series, lambda t: f"utilization_gpu={level(t)}", start, end, 1)

    def list(self, errors=()):
        left = (each for each in self.records if each["job_id"] not in self.cancelled)
        lines = ",\n".join(map(json.dumps, left))
        (self.bin / "draft").write_text(
            f'{{"jobs": [\n{lines}\n], "errors": {json.dumps(errors)}}}'
        )
        (self.bin / "draft").replace(self.bin / "squeue.json")

    @property
    def cancelled(self):
        path = self.bin / "cancelled"
        return list(map(int, path.read_text().split())) if path.exists() else []

    def start(self, *prefix, prelude=None, **env):
        env = os.environ | {"NOTIFY_SOCKET": f"@{self._address}"} | env
        self.site.log.touch()
        self.process = launch(self.site.path, self.site.log, env, prefix, prelude)
        self.callback(self.process.join)
        self.callback(self.process.kill)

    def signal(self, number):
        os.kill(self.process.pid, number)

    def stop(self):
        self.process.terminate()
        return self.exit_status()

    def exit_status(self):
        self.process.join(60)
        return self.process.exitcode

    def until(self, condition):
        def holds():
            assert self.process.is_alive(), f"the daemon has ended with {self.process.exitcode}"
            return condition()

        try:
            return wait_for(holds)
        except AssertionError:
            print(*self.log, *self.told[-3:], sep="\n")
            raise

    @property
    def statuses(self):
        """One for each cycle so far."""
        return [line.removeprefix("STATUS=") for line in self.told if line.startswith("STATUS=")]

    def cycles(self, count=1):
        """Waits for the one that may be under way, and for that many more."""
        goal = len(self.statuses) + 1 + count
        self.until(lambda: len(self.statuses) >= goal)

    @contextmanager
    def held(self, start=lambda: None):
        """Keeps the daemon waiting for squeue, where it is not writing to its state."""
        gate = self.bin / "squeue.gate"
        self.program("squeue", f"touch {gate}; while [ -e {gate} ]; do sleep 0.02; done; {SQUEUE}")
        start()
        self.until(gate.exists)
        yield
        self.program("squeue", SQUEUE)
        gate.unlink()

    @property
    def log(self):
        """Without what a busy machine adds."""
        lines = self.site.log.read_text().splitlines()
        return [line for line in lines if not line.startswith(("error: a cycle took", "pace: "))]

    @property
    def complaints(self):
        return [line for line in self.log if line.startswith(("error", "warning", "Traceback"))]

    def logs(self, words):
        return self.until(lambda: [line for line in self.log if words in line])

    @property
    def mailed(self):
        return sorted(address.partition("@")[0] for address in self.relay.recipients)

    def mails(self, user):
        self.until(lambda: user in self.mailed)

    def survives(self, fault, mend):
        """The fault begins as carl is warned, and lasts beyond his deadline. ada's job is idle
        too, and bob's looks so in a reply's first part. Returns the one line about it."""
        self.job("carl")
        busy = int(time.time()) - 8
        self.job("bob", lambda at: 100 * (at > busy))
        began = []

        def begin():
            if not began:
                fault()
                began.append(time.time())

        self.relay.on_mail = begin
        self.start()
        self.until(lambda: began)
        self.job("ada")
        self.until(lambda: time.time() > int(began[0]) + 1.1)
        self.cycles(1)
        self.until(lambda: len([each for each in self.statuses if each != "working"]) > 2)
        assert self.mailed == ["carl"]
        assert self.cancelled == []
        (line,) = self.complaints

        mend()
        self.until(lambda: len(self.mailed) > 2)
        self.logs("working again")
        assert self.stop() == 0
        assert self.mailed == ["ada", "carl", "carl"]
        assert self.cancelled == [1]
        return line
