"""What Slurm's job states mean. Newer APIs list a state and its flags; older ones give one word."""

_ENDED = {
    "COMPLETED", "COMPLETING", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED",
    "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY",
}  # fmt: skip
_PAUSED = ("SUSPENDED", "STOPPED")
_HOLDING = ("RUNNING", *_PAUSED)
# A running job has these flags for a moment. Where there is only one word, the flag is that word.
_PASSING = ("SIGNALING", "RESIZING")
# squeue matches a state only if it has no flag, so the flags must be asked for too.
_LIVE = (*_HOLDING, *_PASSING)
SQUEUE_FILTER = ("--all", "--local", f"--states={','.join(_LIVE)}")

State = str | list[str]


def _words(state: State) -> set[str]:
    return {state} if isinstance(state, str) else set(state)


def is_live(state: State) -> bool:
    """Whether the job has started and holds its nodes. While it configures, its start may move."""
    words = _words(state)
    if "CONFIGURING" in words or "REVOKED" in words:  # a revoked job runs on a sibling cluster
        return False
    return not words.isdisjoint(_HOLDING) or (bool(words) and words.issubset(_PASSING))


def is_paused(state: State) -> bool:
    """Whether the job is suspended or stopped."""
    return not _words(state).isdisjoint(_PAUSED)


def has_ended(state: State) -> bool:
    """Whether the job's run is over."""
    return not _words(state).isdisjoint(_ENDED)
