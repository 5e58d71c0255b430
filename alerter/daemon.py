"""Runs cycles on a schedule, reloads the rules, and stops cleanly."""

import logging
import queue
import signal
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler

from alerter.config.site import Config
from alerter.core.errors import Failure, Refusal
from alerter.core.units import HOUR, span
from alerter.cycle import Cycle
from alerter.health import Health
from alerter.store.state import State
from alerter.web.server import Server

log = logging.getLogger(__name__)
_LEAST_MAILING_TIME = 20  # seconds of a cycle in which mail goes out


class Troubles:
    """One line when something fails, one an hour while it does, and one when it is over."""

    def __init__(self) -> None:
        self._logged: dict[str, float] = {}

    def update(self, failures: dict[str, str]) -> None:
        now = time.monotonic()
        for name, why in failures.items():
            if now - self._logged.get(name, -HOUR) >= HOUR:
                log.error("%s", why)
                self._logged[name] = now
        for name in self._logged.keys() - failures.keys():
            log.info("%s: working again", name)
            del self._logged[name]


class Daemon:
    """APScheduler keeps the time. Cycles, reloads and the stop all happen on the main thread."""

    def __init__(self, path: Path, load: Callable[[], Config], config: Config, state: State):
        self.path, self.load, self.state = path, load, state
        self.cycle = Cycle(config, state)
        self._troubles, self._health = Troubles(), Health()
        self._server: Server | None = None
        self._wakes: queue.SimpleQueue[str] = queue.SimpleQueue()  # safe in a signal handler
        self._due = threading.Event()
        self._stopping = False
        self._stamp = self._files()
        self._scheduler = BackgroundScheduler(timezone=UTC)

    def serve(self) -> None:
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, self._stop)
        signal.signal(signal.SIGHUP, lambda *_: self._wakes.put("reload"))
        config = self.cycle.config
        log.info("started: %d rule(s), a cycle every %s", len(config.rules), span(config.every))
        if config.web.listen:
            self._server = Server(config, self._health)
        self._scheduler.start()
        self._schedule()
        try:
            while not self._stopping:
                self._step()
        finally:
            self._scheduler.shutdown(wait=False)
            if self._server:
                self._server.close()
            self.cycle.save()
        log.info("stopped")

    def _stop(self, *_: object) -> None:
        self._stopping = True
        self._wakes.put("stop")

    def _schedule(self) -> None:
        self._scheduler.add_job(
            self._tick,
            "interval",
            seconds=self.cycle.config.every,
            next_run_time=datetime.now(UTC),
            id="cycle",
            replace_existing=True,
            coalesce=True,
            misfire_grace_time=None,
        )

    def _tick(self) -> None:
        if not self._due.is_set():  # ticks during a long cycle add up to one
            self._due.set()
            self._wakes.put("cycle")

    def _step(self) -> None:
        try:
            wake = self._wakes.get(timeout=2 * self.cycle.config.every)
        except queue.Empty:  # the clock was put back, and the scheduler waits for the old time
            self._schedule()
            return
        if self._stopping:
            return
        if wake == "reload" or self._stamp != self._files():
            self._reload()
        if wake == "cycle":
            self._due.clear()
            self._turn()

    def _turn(self) -> None:
        began, every = time.monotonic(), self.cycle.config.every
        mailing: list[float] = []

        def hurry() -> bool:
            mailing.append(time.monotonic())
            return self._stopping or mailing[-1] - mailing[0] > max(every / 2, _LEAST_MAILING_TIME)

        try:
            failures = self.cycle.run(hurry)
        except Failure as failure:
            failures = {"the cycle": str(failure)}
        if (took := time.monotonic() - began) > every:
            failures["the pace"] = f'a cycle took {span(took)}, which is longer than "every"'
        self._troubles.update(failures)
        if "the cycle" not in failures:
            self._health.cycles += 1
            if self._server:
                self._server.publish(self.cycle)

    def _files(self) -> list[tuple[Path, int, int]]:
        templates = self.cycle.config.templates
        try:
            paths = [self.path, *sorted(templates.iterdir() if templates else ())]
            return [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths]
        except OSError:
            return []

    def _reload(self) -> None:
        self._stamp, old = self._files(), self.cycle.config
        try:
            config = self.load()
            if (config.state, config.cluster, config.web) != (old.state, old.cluster, old.web):
                raise Refusal('a change of "state", "cluster" or "web" needs a restart')
            self.state.commit()
            self.cycle.save()
            self.cycle = Cycle(config, self.state)
        except (Refusal, Failure) as error:
            log.error("keeping the old rules: %s", "; ".join(str(error).splitlines()))
            return
        log.info("reloaded %s: %d rule(s)", self.path, len(config.rules))
        self._stamp = self._files()
        if config.every != old.every:
            self._schedule()
