"""What one cycle would do, with nothing stored and nothing sent."""

from dataclasses import dataclass

from alerter.config.site import Config
from alerter.core.decide import Plan, decide
from alerter.core.memory import Memory
from alerter.core.view import View
from alerter.jobs import open_source
from alerter.observer import Observer
from alerter.past import recall
from alerter.store.state import State


@dataclass(frozen=True)
class Preview:
    at: float
    view: View
    memory: Memory
    plan: Plan


def preview(config: Config, at: float, now: float, shown: float = 0) -> Preview:
    observer = Observer(config, shown=shown)
    with State(config.state, config.cluster) as state:
        past = recall(open_source(config.jobs), state, at - observer.reach, at, now, at < now)
        observer.add(past.at(at))
        observer.measure(at, restore=at == now)
        view, memory = observer.view(state, at, past.error), state.memory()
    return Preview(at, view, memory, decide(config.policy, view, memory, at))
