"""Runs the real daemon's cycle over the simulated cluster's last day."""

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.units import DAY
from alerter.cycle import Cycle
from alerter.store.database import locked
from alerter.store.state import State


def run_day(config: Config, until: float) -> None:
    """Or from where an earlier demo in the same folder stopped."""
    with locked(config.state), State(config.state, config.cluster, write=True) as state:
        now = max(until - DAY, min((state.note("listed") or 0) + config.every, until))
        cycle = Cycle(config, state, lambda: now)
        while now <= until:
            if failures := cycle.run():
                raise Failure("; ".join(failures.values()))
            now += config.every
        cycle.save()
