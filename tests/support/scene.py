"""One simulated cluster for every collector to describe, and what the rules must make of it."""

import time
from dataclasses import dataclass

from tests.support.listings import record

GIB = 2**30
NODE_CPUS, NODE_MEM, CARD_MEM = 8, 64 * GIB, 40 * GIB
LENGTH = 960  # seconds from the jobs' start to the end of the window that is judged


@dataclass(frozen=True)
class Card:
    index: int
    busy: bool
    slice: int | None = None  # a MIG instance's id

    util = property(lambda self: 90 * self.busy)
    sm_active = property(lambda self: 60 * self.busy)
    mem = property(lambda self: 30 * GIB * self.busy)
    watts = property(lambda self: 300 if self.busy else 55)


@dataclass(frozen=True)
class Use:
    """One job on one node."""

    job: int
    busy: bool
    cards: tuple[Card, ...] = ()
    cpus: int = NODE_CPUS

    cores = property(lambda self: 0.9 * self.cpus * self.busy)
    mem = property(lambda self: 12 * GIB if self.busy else GIB)
    sluid = property(lambda self: f"sF39MAPD4Q{self.job:04}")


@dataclass(frozen=True)
class Node:
    name: str
    uses: tuple[Use, ...]
    heard: int = LENGTH  # seconds after which its collector stops

    cores = property(lambda self: sum(use.cores for use in self.uses))
    mem = property(lambda self: sum(use.mem for use in self.uses))
    cards = property(lambda self: [(use, card) for use in self.uses for card in use.cards])


def cards(*busy):
    return tuple(Card(index, each) for index, each in enumerate(busy))


BUSY, IDLE, ONE_IDLE_GPU, FELL_SILENT, HALF_SILENT, BUSY_SHARER, IDLE_SHARER = range(101, 108)
NODES = (
    Node("n1", (Use(BUSY, True, cards(True, True)),)),
    Node("n2", (Use(IDLE, False, cards(False, False)),)),
    Node("n3", (Use(ONE_IDLE_GPU, True, cards(True, False)),)),
    # For under five minutes, which Prometheus's lookback would fill in.
    Node("n4", (Use(FELL_SILENT, False, cards(False, False)),), heard=LENGTH - 240),
    Node("n5", (Use(HALF_SILENT, False, cards(False, False)),)),
    Node("n6", (Use(HALF_SILENT, True, cards(True, True)),), heard=0),
    Node(
        "n7",
        (
            Use(BUSY_SHARER, True, (Card(1, True),), cpus=4),
            Use(IDLE_SHARER, False, (Card(0, False),), cpus=4),
        ),
    ),
)

RULES = {
    "cpus": "mean(cpu.util) < 10% over {window}",
    "gpus": "mean(gpu.util) < 5% over {window}",
    "any-gpu": "max(gpu.util) < 5% over {window} on any gpu",
}
# By rule, then by what the collector tells apart. The order is that of the jobs' ids.
_VERDICTS = {
    "cpus": {
        "job": "ok low ok unknown unknown ok low",
        "node": "ok low ok unknown unknown unknown unknown",
    },
    "gpus": {
        "card": "ok low ok unknown unknown ok low",
        "node": "ok low ok unknown unknown unknown unknown",
    },
    "any-gpu": {
        "card": "ok low low unknown low ok low",
        "node": "unknown low unknown unknown low unknown unknown",
    },
}
# The busy job's figures lie between these, so a wrong unit or a double count shows.
FIGURES = {
    "cpu.cores": ("7.1", "7.3"),
    "mem.used": ("11.9GB", "12.1GB"),
    "gpu.util": ("89%", "91%"),
    "gpu.mem": ("29.9GB", "30.1GB"),
    "gpu.mem_util": ("74%", "76%"),
    "gpu.power": ("299W", "301W"),
    "gpu.sm_active": ("59%", "61%"),
}


def recent_start():
    """Well in the past, yet within every store's retention, and on the edge of an interval."""
    return int(time.time() - 7200) // 120 * 120


def listing(start, nodes=NODES, cards_as="gpu:a100"):
    """The jobs, as records for `Site.list`."""
    held = {}
    for node in nodes:
        for use in node.uses:
            held.setdefault(use.job, (use, []))[1].append(node.name)
    for use, names in held.values():
        indices = ",".join(str(card.index) for card in use.cards)
        gres = f"{cards_as}:{len(use.cards)}(IDX:{indices})" if use.cards else ""
        options = {"host_cpus": NODE_CPUS, "step_id": {"sluid": use.sluid}}
        yield record(use.job, start, nodes=names, cpus=use.cpus, gres=gres, **options)


def moments(start, interval, nodes=NODES):
    """Each node, with each time at which it is sampled and its jobs' age then."""
    for node in nodes:
        for age in range(min(3, interval - 1), node.heard, interval):
            yield node, start + age, age


def rules(metrics, window="10m"):
    """The `rules:` section for a collector that measures these."""
    needs = {"cpus": "cpu.cores", "gpus": "gpu.util", "any-gpu": "gpu.util"}
    wanted = [name for name, metric in needs.items() if metric in metrics]
    section = {name: {"when": RULES[name].format(window=window)} for name in wanted}
    for metric in metrics:
        above, below = FIGURES[metric]
        when = [f"mean({metric}) {bound} over {window}" for bound in (f"> {above}", f"< {below}")]
        section[metric.replace(".", "-")] = {"when": when, "match": {"name": f"job{BUSY}"}}
    return section


def expected(metrics, cpu, gpu):
    """What `found` must be. `cpu` is "job" or "node", `gpu` is "card" or "node"; or None."""
    scopes = {"cpus": cpu, "gpus": gpu, "any-gpu": gpu}
    verdicts = {rule: _VERDICTS[rule][scope] for rule, scope in scopes.items() if scope}
    return verdicts | {metric.replace(".", "-"): "low" for metric in metrics}


def found(dry_run):
    """By rule, the verdicts in the order of the jobs' ids."""
    by_rule = {}
    for each in dry_run["verdicts"]:
        by_rule.setdefault(each["rule"], []).append(each["verdict"])
    return {rule: " ".join(verdicts) for rule, verdicts in by_rule.items()}
