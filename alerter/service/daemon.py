"""Runs cycles on a schedule, reloads the rules, and stops cleanly."""

import logging
import queue
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from alerter.config.include import files_of
from alerter.config.site import Config
from alerter.core.errors import Failure, Refusal
from alerter.core.text import counted
from alerter.core.units import span
from alerter.service.bugs import unforeseen
from alerter.service.health import Health
from alerter.service.runner import CYCLE, Runner
from alerter.service.systemd import Systemd
from alerter.service.troubles import Troubles
from alerter.state import notes
from alerter.web.server import Server

log = logging.getLogger(__name__)
_LEAST_MAILING_TIME = 20  # seconds of a cycle in which mail goes out
_GRACE = 3  # seconds in which a cycle may still finish after SIGTERM
_SETTLED = 0.3  # seconds without a change, so that half a file is not read as the whole


class _Abandoned(BaseException):
    """Ends the cycle under way. All that matters is stored, as after a crash."""


class _Every(IntervalTrigger):  # type: ignore[misc]
    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> object:
        # APScheduler would list every tick that a step of the clock skipped: years of them.
        return super().get_next_fire_time(None, now + timedelta(milliseconds=1))


def _report_bug(troubles: Troubles, crash: threading.ExceptHookArgs) -> None:
    """Logs one line for a bug in a thread, in place of a traceback."""
    if isinstance(crash.exc_value, Exception):
        troubles.report({"thread": unforeseen(crash.exc_value)}, time.monotonic())


class Daemon:
    """APScheduler keeps the time. Cycles, reloads and the stop all happen on the main thread."""

    def __init__(self, path: Path, load: Callable[[], Config], runner: Runner) -> None:
        self.path, self.load, self.runner = path, load, runner
        self._troubles, self._health, self._systemd = Troubles(), Health(), Systemd()
        self._server: Server | None = None
        self._scheduler = BackgroundScheduler(timezone=UTC)
        self._wakes: queue.SimpleQueue[str] = queue.SimpleQueue()  # safe in a signal handler
        self._due, self._ticked = threading.Event(), time.monotonic()
        self._stopping = self._reload_due = False
        self._watched = files_of(path)
        self._stamp, self._rejected = self._files(), ""

    @property
    def config(self) -> Config:
        """The configuration in force."""
        return self.runner.cycle.config

    def serve(self) -> None:
        """Runs until a signal stops it."""
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, self._stop)
        signal.signal(signal.SIGALRM, self._abandon)
        threading.excepthook = partial(_report_bug, Troubles())
        signal.signal(signal.SIGHUP, lambda *_: self._wakes.put("reload"))
        with ExitStack() as stack:
            if self.config.web.listen:
                self._server = Server(self.config, self._health)
                stack.callback(self._server.close)
            self._scheduler.start()
            stack.callback(self._scheduler.shutdown, wait=False)
            rules = counted(len(self.config.rules), "rule")
            log.info("started: %s, a cycle every %s", rules, span(self.config.every))
            self._systemd.ready()
            self._schedule()
            try:
                while not self._stopping:
                    self._step()
                signal.signal(signal.SIGALRM, signal.SIG_IGN)
            except _Abandoned:
                log.info("the cycle under way is dropped")  # its half-filled cache is not saved
            else:
                self.runner.cycle.save()
                self.runner.state.commit()
        log.info("stopped")

    def _stop(self, *_: object) -> None:
        if not self._stopping:
            self._stopping = True
            self._systemd.stopping()
            self._wakes.put("stop")
            signal.alarm(_GRACE)

    def _abandon(self, *_: object) -> None:
        if not self.runner.cycle.dispatch.in_flight:
            raise _Abandoned
        signal.alarm(1)  # stopping now could send a mail twice, or store a cancel never asked for

    def _schedule(self) -> None:
        self._ticked = time.monotonic()
        self._scheduler.add_job(
            self._tick,
            _Every(seconds=self.config.every, timezone=UTC),
            next_run_time=datetime.now(UTC),
            id="cycle",
            replace_existing=True,
            misfire_grace_time=None,
        )

    def _tick(self) -> None:
        self._ticked = time.monotonic()
        if not self._due.is_set():  # ticks during a long cycle add up to one
            self._due.set()
            self._wakes.put("cycle")

    def _step(self) -> None:
        wake = ""
        with suppress(queue.Empty):
            wake = self._wakes.get(timeout=1)
        if self._stopping:
            return
        if wake == "reload" or (wake and self._reload_due) or self._edited():
            self._reload()
        if wake == "cycle":
            self._due.clear()
            self._turn()
        elif time.monotonic() - self._ticked > self.config.every + 1:
            self._schedule()  # the clock was put back, and the scheduler waits for the old time

    def _turn(self) -> None:
        began, every = time.monotonic(), self.config.every
        mailing: list[float] = []

        def hurry() -> bool:
            mailing.append(time.monotonic())
            return self._stopping or mailing[-1] - mailing[0] > max(every / 2, _LEAST_MAILING_TIME)

        failures = self.runner.turn(hurry)
        took, cycle = time.monotonic() - began, self.runner.cycle.latest
        if CYCLE in failures or not cycle:
            self._health.halted()
        else:
            if self._server:
                try:
                    self._server.publish(cycle)
                except Exception as error:
                    failures["web"] = f"the web pages are not updated: {unforeseen(error)}"
            self._health.finished(cycle, failures, took)
        if took > every and not failures:
            failures["pace"] = f'a cycle took {span(took)}, which is longer than "every"'
        self._troubles.report(failures, began)
        if CYCLE not in failures:  # after a halt, the other parts were not even tried
            self._troubles.clear_all_but(failures, began)
        self._systemd.status(next(iter(failures.values()), "working"))

    def _files(self) -> list[tuple[Path, int, int, int]]:
        paths, stamps = list(self._watched), []
        with suppress(OSError):
            paths += sorted(self.config.templates.glob("[!.]*")) if self.config.templates else ()
        for path in paths:
            with suppress(OSError):  # While one file is missing, an edit of another still counts.
                stat = path.stat()
                stamps.append((path, stat.st_ino, stat.st_mtime_ns, stat.st_size))
        return stamps

    def _edited(self) -> bool:
        if (stamp := self._files()) == self._stamp:
            return False
        time.sleep(_SETTLED)
        return stamp == self._files()

    def _reload(self) -> None:
        # The files of rejected rules are watched too, so that a fix in any of them is seen.
        self._watched = files_of(self.path)
        self._stamp, old = self._files(), self.config
        retry, self._reload_due = self._reload_due, False
        try:
            config = self.load()
            if (config.state, config.cluster, config.web) != (old.state, old.cluster, old.web):
                raise Refusal('a change of "state", "cluster" or "web" needs a restart')
            self.runner.reconfigure(config)
        except Exception as error:
            why = str(error) if isinstance(error, Refusal | Failure) else unforeseen(error)
            self._reload_due = isinstance(error, Failure)  # the host's fault, which may pass
            if not retry or why != self._rejected:
                log.error("keeping the old rules: %s", "; ".join(why.splitlines()))
            self._rejected = why
        else:
            log.info("reloaded %s: %s", self.path, counted(len(config.rules), "rule"))
            self._rejected = ""
            if config.every != old.every:
                self._schedule()
        self._health.reloaded(not self._rejected)
        self.runner.state.set_note(notes.RULES_REJECTED, self._rejected)
