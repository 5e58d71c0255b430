"""Importing simulated accounting files and reporting on them, against doing so plainly."""

import io
import json
import math
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path

from alerter.cli import main
from bench.figures import Meter, Row, at_most, mebibytes, progress

BEGINS, MONTH = 1_767_225_600, 30 * 86400
_TURNS = 3  # a virtual machine's speed drifts too much for one
_SACCT = "JobID|JobIDRaw|User|Account|Partition|State|Start|End|ElapsedRaw|TimelimitRaw|AllocTRES"
_SACCT += "|NodeList|NTasks|TotalCPU|MaxRSS|JobName"


def _jobs(count):
    """In the order of their ends, which lie in one month."""
    pick = random.Random(1)
    for number in range(1, count + 1):
        end, seconds = BEGINS + number * MONTH // count, 1 + int(pick.expovariate(1 / 7200))
        user, cpus = int(pick.paretovariate(0.5)) % 1000, pick.choice((1, 1, 4, 16, 64))
        cpu, kib = pick.random() * cpus * seconds, pick.randrange(10**4, 10**6)
        yield number, user, end - seconds, end, cpus, int(user % 5 == 0), cpu, kib


def _grid_engine(count):
    for number, user, start, end, cpus, gpus, cpu, kib in _jobs(count):
        yield (
            f"q{gpus}:n{number % 500}:users:u{user}:run{number % 97}:{number}:sge:0:{start - 9}:"
            f"{start}:{end}:0:0:{end - start}:{cpu:.6f}:0.512078:{kib}.000000:0:0:0:0:663:0:0:"
            f"0.000000:32:0:0:0:17:6951:p{user // 10}:defaultdepartment:smp:{cpus}:0:{cpu:.6f}:"
            f"0.048771:20.595862:-l gpu={gpus},h_rt=172800,h_vmem=2G -pe smp {cpus}:0.000000:NONE:"
            f"{kib * 1024}.000000:0:0\n"
        )


def _total_cpu(seconds):
    """Under an hour, sacct prints milliseconds. A step with a plain zero has lost its CPU time."""
    minutes, milliseconds = divmod(math.ceil(1000 * seconds), 60_000)
    if minutes < 60:
        return f"{minutes:02}:{milliseconds / 1000:06.3f}"
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}"


def _sacct(count):
    """A record for each job, and one for its batch step."""
    yield _SACCT + "\n"
    for number, user, start, end, cpus, gpus, cpu, kib in _jobs(count // 2):
        times = "|".join(
            f"{datetime.fromtimestamp(t, UTC):%Y-%m-%dT%H:%M:%S}" for t in (start, end)
        )
        run = f"COMPLETED|{times}|{end - start}"
        held = f"cpu={cpus},{'gres/gpu=1,' if gpus else ''}mem={2 * cpus}G,node=1|n{number % 500}"
        used = _total_cpu(cpu)
        account, name = f"p{user // 10}", f"run{number % 97}"
        yield f"{number}|{number}|u{user}|{account}|q{gpus}|{run}|2880|{held}||{used}||{name}\n"
        yield f"{number}.batch|{number}.batch||{account}||{run}||{held}|1|{used}|{kib}K|batch\n"


def _plainly(path, mark, width):
    """Every field of every line, as text, into a table with no key."""
    path.with_suffix(".plain").unlink(missing_ok=True)
    with closing(sqlite3.connect(path.with_suffix(".plain"))) as database, path.open() as lines:
        database.execute(f"CREATE TABLE plain ({', '.join(f'c{i}' for i in range(width))})")
        sql = f"INSERT INTO plain VALUES ({', '.join('?' * width)})"
        database.executemany(sql, (line.split(mark) for line in lines))
        database.commit()


def _command(folder, *words):
    with redirect_stdout(io.StringIO()) as out:
        if main(["-c", str(folder / "rules.yaml"), *map(str, words)]):
            raise RuntimeError(f"alerter {words[0]} failed")
    return out.getvalue()


def _furnish(folder, lines):
    folder.mkdir()
    rules = "{jobs: {source: file, path: none}, timezone: Europe/Oslo, history: {retention: 9999d}}"
    (folder / "rules.yaml").write_text(rules)
    with (folder / "accounting").open("w") as file:
        file.writelines(lines)
    return folder


def _import(folder):
    """In a process of its own, so that its peak memory is its own."""
    (folder / "alerter.db").unlink(missing_ok=True)
    command = [sys.executable, "-m", "bench.history", folder]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent.parent))


def _seconds(function, *args):
    meter = Meter()
    meter.around(function)(*args)
    return meter.total


def _report(folder, jobs):
    since, until = BEGINS, BEGINS + MONTH + 1
    sql = """SELECT user, count(*), sum(cpus * seconds), sum(cpu_used), sum(gpus * seconds),
        sum(gpu_used), sum(mem * seconds), sum(mem_peak * seconds)
        FROM history WHERE end >= ? AND start < ? GROUP BY user"""
    words = "report", "--since", since, "--until", until
    if json.loads(_command(folder, *words, "--json"))["total"]["jobs"] != jobs:
        raise RuntimeError("the report lacks jobs")
    with closing(sqlite3.connect(folder / "alerter.db")) as database:
        # An import sums up every day. The daemon leaves out the last seven, which is harder.
        database.execute("DELETE FROM days WHERE day >= ?", (until // 86400 - 7,))
        database.commit()
        plain = min(_seconds(lambda: [*database.execute(sql, (since, until))]) for _ in range(2))
    for form in [], ["--json"]:
        ours = min(_seconds(_command, folder, *words, *form) for _ in range(2))
        name = " ".join(["report", *form])
        measure = f"`{name}` on a month of {jobs:,} jobs, against one SQL aggregate by user"
        yield at_most(measure, ours / plain, 2, f"{ours:.2f} against {plain:.2f} s")


def rows(folder, size):
    count = 100 * size.jobs
    for name, lines, mark, width in (
        ("Grid Engine", _grid_engine, ":", 45),
        ("sacct", _sacct, "|", _SACCT.count("|") + 1),
    ):
        progress(f"importing {count:,} records of {name}")
        site, ours, plain = _furnish(folder / name, lines(count)), 0, 0
        for _ in range(_TURNS):
            seconds, memory = _import(site)
            ours += seconds / _TURNS
            plain += _seconds(_plainly, site / "accounting", mark, width) / _TURNS
        measure = f"Importing {count:,} records of {name}, against splitting and inserting them"
        yield at_most(measure, ours / plain, 3, f"{ours:.1f} against {plain:.1f} s")
        _, less = _import(_furnish(folder / f"a tenth of {name}", lines(count // 10)))
        measure, detail = (
            "Its peak memory, against a tenth's",
            f"{memory:.0f} against {less:.0f} MiB",
        )
        yield Row(measure, f"{memory / less:.2f}x", "flat", memory < 1.2 * less, detail)
    yield from _report(folder / "Grid Engine", count)


if __name__ == "__main__":
    site = Path(sys.argv[1])
    _command(site, "report")  # loads the modules, which the plain way is not charged for either
    print(json.dumps([_seconds(_command, site, "import", site / "accounting"), mebibytes("VmHWM")]))
