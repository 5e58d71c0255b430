"""What one cycle would do, with nothing stored and nothing sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from alerter.config.site import Config
from alerter.core.digests import due as digest
from alerter.core.memory.tables import Memory
from alerter.core.notices.decide import Plan, decide
from alerter.core.view import View
from alerter.observation.observer import Observer
from alerter.observation.past import recall
from alerter.schedulers.registry import open_source
from alerter.state import history
from alerter.state.state import State


@dataclass(frozen=True)
class Preview:
    at: float
    view: View
    memory: Memory
    plan: Plan
    outlook: Sequence[digest.DigestResult] = ()  # each digest, as if it were due at that time


def preview(config: Config, at: float, now: float, shown: float = 0) -> Preview:
    observer = Observer(config, shown=shown)
    with State(config.state, config.cluster) as state:
        since = observer.matters_since(now) if at == now else at - observer.reach
        past = recall(open_source(config.jobs), state, since, at, now, at < now)
        observer.add(past.at(at))
        observer.measure(at, restore=at == now)
        view, memory = observer.view(state, at, past.error), state.memory()
        policy, ended = config.policy, partial(history.ended, state)
        ledger = digest.Ledger(ended, snoozes=partial(history.snoozes, state))
        plan = decide(policy, view, memory, at, ledger)
        outlook = [
            digest.edition(each, policy, memory, ledger, at) for each in policy.digests.values()
        ]
    return Preview(at, view, memory, plan, outlook)
