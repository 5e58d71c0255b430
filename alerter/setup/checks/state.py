"""Can the state be read and written? Doctor itself does not make one."""

import os

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.setup.check_result import CheckResult, fault, ok
from alerter.state.state import State

_FIX = 'Run this as the account of the daemon, or set "state" to a file that it may write.'


def usable(config: Config) -> CheckResult:
    """Checks that the state can be opened, and that it and its folder can be written."""
    path = config.state.absolute()
    try:
        with State(path, config.cluster):
            pass
    except Failure as failure:
        return fault("state", str(failure), _FIX)
    folder = next(each for each in path.parents if os.path.lexists(each))
    places = [folder, path] if path.exists() else [folder]
    if not folder.is_dir() or not all(os.access(each, os.W_OK) for each in places):
        return fault("state", f"{path} cannot be written", _FIX)
    return ok("state", f"{path} can be written")
