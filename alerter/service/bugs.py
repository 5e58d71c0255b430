"""Words for an error that nothing expected."""

import traceback
from pathlib import Path


def unforeseen(error: Exception) -> str:
    """One line for a bug report. It leaves out the error's words, which could hold a secret."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    where = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"a bug in alerter: {type(error).__name__} at {where}"
