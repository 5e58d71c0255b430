"""Runs cycles on a state file that may vanish or be damaged, and survives a cycle's failure."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.notices import clockstep
from alerter.service.bugs import unforeseen
from alerter.service.clock import HostClock
from alerter.service.cycle import Cycle
from alerter.state import notes
from alerter.state.database import Damaged, Taken, identity
from alerter.state.state import State

log = logging.getLogger(__name__)
CYCLE = "cycle"  # the name of the failure when a cycle does not reach its end


class Runner:
    """Owns the open state and the cycle. `relock` takes the lock again if its file is gone."""

    def __init__(self, config: Config, relock: Callable[[], None]) -> None:
        self._relock = relock
        if not identity(config.state):
            log.info("starting a new state in %s", config.state)
        self.state = State(config.state, config.cluster, write=True)
        self._file = identity(config.state)
        self._clock = HostClock(self.state)
        # Rules that an earlier daemon would not load are no longer a failure.
        self.state.set_note(notes.RULES_REJECTED, "")
        self.cycle = Cycle(config, self.state, self._clock.now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.state.__exit__()

    def turn(self, hurry: Callable[[], bool] = lambda: False) -> dict[str, str]:
        """Runs one cycle, and returns what failed, by name."""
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
                self.state.set_note(notes.LAST_HALT, notes.HaltedCycle(self._clock.now(), why))
                self.state.commit()
            return {CYCLE: why}

    def reconfigure(self, config: Config) -> None:
        """Goes on under another configuration, with the same state and cache."""
        self.state.commit()
        self.cycle.save()
        self.cycle = Cycle(config, self.state, self._clock.now)

    def _is_ours(self) -> bool:
        """Whether the file at the state's path is still the one that we last wrote."""
        if not self._file or self._file != identity(self.state.path):
            return False
        self.state.commit()
        # A backup that was copied over the file has an older reading of the clocks.
        return self.state.note(notes.CLOCKS) == self._clock.last_reading

    def _follow_clock(self) -> None:
        if (skipped := self._clock.read(self.state)) is not None:
            changes = clockstep.absorb(self.cycle.memory, skipped, self._clock.now())
            self.cycle.memory.apply(changes)
            self.state.remember(changes)

    def _rewrite_state(self) -> None:
        """Writes our memory, which is newer than any backup, to a deleted or replaced file."""
        old, config = self.cycle, self.cycle.config
        state = State(config.state, config.cluster, write=True)
        try:
            state.verify()
            state.replace_memory(old.memory)
            for snooze in old.observer.snoozes:
                state.snooze(snooze)
            state.set_note(notes.CLOCKS, self._clock.last_reading)
            state.commit()
            old.save()
            self.cycle = Cycle(config, state, self._clock.now)
        except BaseException:
            state.__exit__()
            raise
        self.state.__exit__()
        self.state, self._file = state, identity(config.state)
        log.warning(
            "the state %s was deleted or replaced: notices and snoozes are written to it again",
            config.state,
        )
