"""The daemon as a process, forked from one that has done the imports."""

import multiprocessing
import os
import sys
from importlib import import_module

HASTE = 5
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["pytest", "alerter.cli.commands.run", "alerter.service.daemon", "influxdb"]
)


def launch(path, log, env, prefix=(), prelude=None):
    """With a `prefix` such as `env`, it starts as from a shell. Without, it ticks and retries
    faster than `every` can say, and `prelude` runs in it first."""
    job = ["-c", str(path), "run"], log, env, [*map(str, prefix)], prelude
    process = _FORKS.Process(target=_become, args=job)
    process.start()
    return process


def _become(words, log, env, prefix, prelude):
    os.environ.clear()
    os.environ.update(env)
    file = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in 1, 2:
        os.dup2(file, stream)
    if prefix:
        os.execvp(prefix[0], [*prefix, sys.executable, "-m", "alerter", *words])
    daemon = import_module("alerter.service.daemon")
    every = daemon._Every
    daemon._Every = lambda seconds, **rest: every(seconds=seconds / HASTE, **rest)
    import_module("alerter.core.notices.outbox")._BACK_OFF = (0, 0.3)
    if prelude:
        exec(prelude, {})
    sys.exit(import_module("alerter.cli").main(words))
