"""The simulated cluster. Its days repeat, so it has jobs to show at whatever time it is asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from alerter.core.job import Gpu, Job, Node
from alerter.core.queue import Queue, Waiting
from alerter.core.roster import Floats
from alerter.core.units import DAY, GIB, HOUR, MINUTE
from alerter.demo.simulated_job import Curve, SimulatedJob


def about(level: float, noise: float = 0.06, after: float = 0, until: float = np.inf) -> Curve:
    """Near that level from `after` until `until` hours into the job, and zero outside."""

    def curve(seconds: Floats) -> Floats:
        wobble = np.abs(np.sin(seconds / 410 + level) * np.cos(seconds / 1730))
        working = (seconds >= after * HOUR) & (seconds < until * HOUR)
        return np.where(working, level * (1 - noise * wobble), 0)

    return curve


def _sum(first: Curve, second: Curve) -> Curve:
    return lambda seconds: first(seconds) + second(seconds)


@dataclass(frozen=True, eq=False)
class Habit:
    """A job that a simulated user starts again whenever it has ended."""

    user: str
    account: str
    name: str
    hours: int
    nodes: tuple[str, ...]
    cpus: int
    mem_gb: int
    cores: tuple[Curve, ...]
    used_gb: float
    gpus: tuple[int, ...] = ()
    gpu_use: tuple[Curve, ...] = ()
    tasks: int = 0  # of an array
    interactive: bool = False
    watts: tuple[Curve, ...] = ()  # where the power does not follow the use


_BUSY, _IDLE = about(97), about(0)
_HABITS = (
    Habit(
        "ada",
        "vision",
        "train-llm",
        24,
        ("gpu01",),
        32,
        256,
        (about(1.2),),
        18,
        (0, 1, 2, 3),
        (about(99, after=0.1), _IDLE),
    ),
    Habit("ben", "physics", "lattice", 12, ("cpu01", "cpu02"), 64, 240, (about(63),), 170),
    Habit("chen", "biology", "align", 12, ("cpu03",), 32, 128, (about(1, 0.02),), 6),
    Habit(
        "dara",
        "vision",
        "notebook",
        8,
        ("gpu02",),
        8,
        64,
        (about(2, until=1),),
        9,
        (0,),
        (about(70, 0.6, until=1),),
        interactive=True,
    ),
    Habit("emre", "chemistry", "md-run", 6, ("gpu02",), 8, 64, (about(7.6),), 40, (1, 2), (_BUSY,)),
    Habit("fay", "biology", "sweep", 12, ("cpu04",), 16, 32, (about(1, 0.1),), 2, tasks=3),
    Habit(
        "gus",
        "chemistry",
        "fold",
        8,
        ("gpu03",),
        16,
        128,
        (about(15),),
        90,
        (0,),
        (about(92, after=2),),
    ),
    Habit("hana", "physics", "silent-node", 24, ("cpu05",), 64, 240, (), 0),
    Habit("ivo", "cryoem", "live-session", 24, ("gpu03",), 8, 64, (about(0.3),), 4, (2,), (_IDLE,)),
    Habit("ben", "physics", "postprocess", 1, ("cpu03",), 16, 64, (about(12, 0.3),), 30),
    Habit("jun", "climate", "ocean", 12, ("cpu06", "cpu07"), 64, 240, (about(62), _IDLE), 150),
    Habit("kofi", "chemistry", "licensed", 12, ("cpu08",), 32, 128, (about(0.02),), 1),
    Habit("lena", "climate", "regrid", 12, ("cpu08",), 32, 96, (about(30, until=6),), 70),
    Habit(
        "mina",
        "vision",
        "finetune",
        12,
        ("gpu04",),
        16,
        128,
        (about(8),),
        80,
        (0, 1),
        (_BUSY, about(96, until=8)),
        watts=(_sum(about(480, until=8), about(120)), _sum(about(520, until=8), about(70))),
    ),
    Habit(
        "noor",
        "biology",
        "predict",
        12,
        ("gpu04",),
        16,
        128,
        (about(14),),
        75,
        (2,),
        (about(94, until=8),),
    ),
    Habit(
        "omar",
        "physics",
        "all-reduce",
        12,
        ("gpu05",),
        16,
        128,
        (about(8),),
        85,
        (0, 1),
        (about(100, 0.01),),
        watts=(_sum(about(480, until=8), about(120)),),
    ),
)
# Wasteful habits that were given up, by how many weeks ago. They give the history a trend.
_GIVEN_UP = {
    2: Habit("pia", "physics", "scan", 24, ("gpu06",), 16, 64, (about(1),), 8, (0, 1), (_IDLE,)),
    4: Habit(
        "raj", "biology", "dock", 24, ("gpu07",), 64, 240, (about(4),), 9, (0, 1, 2), (about(9),)
    ),
    6: Habit(
        "sol", "vision", "tune", 24, ("gpu08",), 64, 240, (about(2),), 7, (0, 1, 2, 3), (about(3),)
    ),
}
_PAUSE = 5 * MINUTE


def between(start: float, end: float) -> Iterator[SimulatedJob]:
    """The jobs that run at some time in that span."""
    for number, habit in enumerate(_HABITS):
        yield from _runs(number, habit, start, end)


def given_up(start: float, now: float) -> Iterator[SimulatedJob]:
    """The jobs since `start` of the habits that are now given up. Only the history has them."""
    for number, (weeks, habit) in enumerate(_GIVEN_UP.items(), len(_HABITS)):
        yield from _runs(number, habit, start, now - weeks * 7 * DAY)


def _runs(number: int, habit: Habit, start: float, end: float) -> Iterator[SimulatedJob]:
    length, shift = habit.hours * HOUR, number * 47 * MINUTE
    for turn in range(int((start - shift) // length), int((end - shift) // length) + 1):
        yield from _jobs(number, habit, turn * length + shift)


def queue(now: float) -> Queue:
    """For six hours in every eight, jobs wait for GPUs, and one more comes in each hour."""
    age = now % (8 * HOUR)
    if age >= 6 * HOUR:
        return Queue()
    since = round(now - age)
    waiting = Waiting("ben", 0, 2 + int(age // HOUR), since, str(since // HOUR), gpus=1)
    nodes = {node for habit in _HABITS if habit.gpus for node in habit.nodes}
    return Queue([waiting], [sorted(nodes)])


@lru_cache(maxsize=1024)
def _jobs(number: int, habit: Habit, start: int) -> list[SimulatedJob]:
    first = 1_000_000 + start // HOUR % 80_000 * 100 + number * 5
    gpus = tuple(Gpu(index, "h100") for index in habit.gpus)
    nodes = (
        Node(name, habit.cpus, habit.cpus, habit.mem_gb * GIB, gpus, 64) for name in habit.nodes
    )
    shared = tuple(nodes)
    curves = {
        "cpu.cores": habit.cores,
        "mem.used": (about(habit.used_gb * GIB),) if habit.cores else (),
        "gpu.util": habit.gpu_use,
        "gpu.mem": [_scaled(curve, 0, 0.62 * GIB) for curve in habit.gpu_use],
        "gpu.power": habit.watts or [_scaled(curve, 70, 5.5) for curve in habit.gpu_use],
    }
    return [
        SimulatedJob(
            Job(
                id=str(first + task),
                label=f"{first}_{task}" if habit.tasks else str(first),
                array=str(first) if habit.tasks else "",
                user=habit.user,
                account=habit.account,
                partition="gpu" if gpus else "cpu",
                name=habit.name,
                start=start,
                end=start + habit.hours * HOUR - _PAUSE,
                time_limit=habit.hours * HOUR,
                nodes=shared,
                interactive=habit.interactive,
                tasks=len(shared),
                submitted=_submitted(habit),
            ),
            curves,
        )
        for task in range(habit.tasks or 1)
    ]


def _submitted(habit: Habit) -> str:
    """As a job of one task on each node, with --cpus-per-task, --mem and --gres, has it."""
    gres = f" tres_per_node=gpu:h100:{len(habit.gpus)}" if habit.gpus else ""
    asked = f"memory_per_node={habit.mem_gb * 1024} cpus_per_task={habit.cpus}"
    return f"{asked} tasks_per_gpu_listed=1{gres}"


def _scaled(curve: Curve, floor: float, factor: float) -> Curve:
    return lambda seconds: floor + factor * curve(seconds)
