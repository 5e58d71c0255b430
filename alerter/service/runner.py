"""Turns cycles on a real host, whose clock may step and whose files may vanish or be damaged."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.memory.tables import TABLES, Changes
from alerter.core.notices import clockstep
from alerter.core.units import span
from alerter.service.cycle import Cycle
from alerter.service.dispatch import unforeseen
from alerter.state import notes
from alerter.state.database import Damaged, Taken, identity, verify
from alerter.state.state import State

log = logging.getLogger(__name__)
CYCLE = "cycle"  # among the failures: it did not get to its end
_JITTER = 2  # seconds by which two clocks may seem to part with no step


class Runner:
    def __init__(self, config: Config, relock: Callable[[], None]) -> None:
        self._relock = relock
        if not identity(config.state):
            log.info("starting a new state in %s", config.state)
        self.state = State(config.state, config.cluster, write=True)
        self._file = identity(config.state)
        self._clocks = self.state.note(notes.CLOCKS)
        self._offset = time.time() - time.monotonic()
        self.state.set_note(
            notes.RULES_REJECTED, ""
        )  # whatever rules an earlier daemon would not load
        self.cycle = Cycle(config, self.state, self._now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.state.__exit__()

    def turn(self, hurry: Callable[[], bool] = lambda: False) -> dict[str, str]:
        """Returns what failed, by name."""
        try:
            self._relock()
            if not self._is_ours():
                self._rewrite_state()
            self._follow_clock()
            return self.cycle.run(hurry)
        except Taken:
            raise
        except Damaged as damage:
            self._file = None
            return {CYCLE: str(damage)}
        except Exception as error:
            why = str(error) if isinstance(error, Failure) else unforeseen(error)
            with suppress(Failure):
                self.state.commit()
                self.state.set_note(notes.LAST_HALT, notes.HaltedCycle(self._now(), why))
                self.state.commit()
            return {CYCLE: why}

    def reconfigure(self, config: Config) -> None:
        self.state.commit()
        self.cycle.save()
        self.cycle = Cycle(config, self.state, self._now)

    def _now(self) -> float:
        """The host's time, except that a step shows only from the next cycle on."""
        return time.monotonic() + self._offset

    def _is_ours(self) -> bool:
        if not self._file or self._file != identity(self.state.path):
            return False
        self.state.commit()
        return self.state.note(notes.CLOCKS) == self._clocks  # or a backup was copied over it

    def _follow_clock(self) -> None:
        wall, uptime = time.time(), time.monotonic()
        self._offset = wall - uptime
        last_wall, last_uptime = self._clocks or (wall, uptime)
        # Of the time around a reboot, only the part after it is sure to have passed.
        passed = uptime - last_uptime if uptime >= last_uptime else uptime
        skipped = wall - last_wall - passed
        if skipped > _JITTER:
            log.warning(
                "the clock has stepped %s ahead, or the host was down: cancels move with it",
                span(skipped),
            )
        elif wall < last_wall:
            log.warning("the clock has stepped back by %s", span(-skipped))
        if skipped > _JITTER or wall < last_wall:
            changes = clockstep.absorb(self.cycle.memory, max(skipped, 0), wall)
            self.cycle.memory.apply(changes)
            self.state.remember(changes)
        self._clocks = wall, uptime
        self.state.set_note(notes.CLOCKS, self._clocks)

    def _rewrite_state(self) -> None:
        """The file is gone, or another. What we remember is newer than any backup of it."""
        old, config = self.cycle, self.cycle.config
        state = State(config.state, config.cluster, write=True)
        try:
            with state.transaction() as database:
                verify(database)
            state.queue("DELETE FROM memory WHERE cluster=?", [()])
            state.remember(Changes(**{kind: getattr(old.memory, kind) for kind in TABLES}))
            for snooze in old.observer.snoozes:
                state.snooze(snooze)
            state.set_note(notes.CLOCKS, self._clocks)
            state.commit()
            old.save()
            self.cycle = Cycle(config, state, self._now)
        except BaseException:
            state.__exit__()
            raise
        self.state.__exit__()
        self.state, self._file = state, identity(config.state)
        log.warning(
            "the state %s was deleted or replaced: notices and snoozes are written to it again",
            config.state,
        )
