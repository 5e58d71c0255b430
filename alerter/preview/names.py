"""Finds the names under `match` and `except`, or in a snooze, that no known job has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice

from alerter.config.entries import Entry, mistake_in
from alerter.config.site import Config
from alerter.core.job import Job
from alerter.core.selector import compile_patterns, values_of
from alerter.core.text import plain
from alerter.state import names as history_names
from alerter.state.state import State

# Finding a near name is slow, so the number of names on each side is limited.
_MOST_HINTS = 50
_MOST_CANDIDATES = 10_000
_MOST_NODES = 3  # A host list with more unknown nodes gets one warning for all of them.


class NameSearch:
    """Looks for some names or patterns among the names that jobs have under one key."""

    def __init__(self, key: str, wanted: Iterable[str]) -> None:
        self.key = key
        self.missing = dict.fromkeys(wanted)  # in the order in which they were written
        self.whole_history = True  # False if only the latest jobs were searched
        self._known: dict[str, str] = {}  # from lower case to the real spelling

    def add(self, names: Iterable[str]) -> None:
        """Takes names that jobs have, and drops from `missing` what fits any of them."""
        new = {name.lower(): name for name in names if name.lower() not in self._known}
        self._known |= new
        self.missing = {name: None for name in self.missing if not _fits_any(name, new)}

    def hints(self) -> dict[str, str]:
        """Returns a sentence for each missing name of which it can guess what was meant."""
        found = {name: self._hint(name) for name in islice(self.missing, _MOST_HINTS)}
        return {name: hint for name, hint in found.items() if hint}

    def _hint(self, name: str) -> str:
        if why := mistake_in(self.key, name):
            return f"It {why}"
        words = name.replace(",", " ").split()
        if len(words) > 1 and any(word.lower() in self._known for word in words):
            return f"Did you mean the list [{', '.join(words)}]?"
        candidates = list(islice(filter(None, self._known), _MOST_CANDIDATES))
        bare = name.lower().strip("*")
        close = get_close_matches(bare, candidates, n=1)
        # A part of a name, as in `a100` for `nvidia_a100_80gb`, or a name with its domain.
        close = close or [it for it in candidates if bare in it or bare.startswith(f"{it}.")]
        return f'Did you mean "{plain(self._known[close[0]], 80)}"?' if close else ""


def _fits_any(pattern: str, names: Mapping[str, str]) -> bool:
    if not any(sign in pattern for sign in "*?["):
        return pattern.lower() in names
    return any(map(compile_patterns([pattern]).match, names.values()))


def search(
    config: Config, wanted: Mapping[str, Iterable[str]], job_lists: Iterable[Sequence[Job]]
) -> dict[str, NameSearch]:
    """Looks for each key's names in the lists of jobs, and then in the history.

    It reads no further list, and no more of the history, once every name is found.
    """
    searches = {key: NameSearch(key, names) for key, names in wanted.items()}
    lists = iter(job_lists)
    while any(it.missing for it in searches.values()) and (jobs := next(lists, None)) is not None:
        for key, each in searches.items():
            each.add(name for job in jobs for name in values_of(job, key))
    for each in searches.values():
        if each.missing:
            with State(config.state, config.cluster) as state:
                _search_history(each, state)
    return searches


def _search_history(found: NameSearch, state: State) -> None:
    for names in history_names.recorded(state, found.key):
        found.add(sorted(names))
        if not found.missing:
            return
    found.whole_history = history_names.is_read_whole(state, found.key)


def unmatched_entries(config: Config, job_lists: Iterable[Sequence[Job]], at: float) -> list[str]:
    """Returns a warning for each name under `match` or `except` that no known job has, and for
    each entry that is out of time at `at`. Raises Failure if the history cannot be read.
    """
    entries = config.entries()
    wanted: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        if not entry.why_out_of_time(at):
            for item in entry.items():
                wanted[item.key] += item.names
    searches = search(config, wanted, job_lists)
    hints = {key: each.hints() for key, each in searches.items()}
    warnings = []
    for entry in entries:
        if warning := entry.why_out_of_time(at):
            warnings.append(warning)
        else:
            warnings += _warnings(entry, searches, hints)
    return warnings


def _warnings(
    entry: Entry, searches: Mapping[str, NameSearch], hints: Mapping[str, Mapping[str, str]]
) -> Iterator[str]:
    for key, position, names in entry.items():
        missing = [name for name in names if name in searches[key].missing]
        history = "the history" if searches[key].whole_history else "the recent history"
        nothing = f"no job in the scheduler's listing or in {history}"
        if key == "node" and len(missing) > _MOST_NODES:
            some = ", ".join(missing[:_MOST_NODES])
            text = f"the nodes {some} and {len(missing) - _MOST_NODES:,} more fit {nothing}."
            yield entry.warning(f"{text} {hints[key].get(missing[0], '')}".strip(), key, position)
            continue
        for name in missing:
            text = f'{key} "{plain(name, 80)}" fits {nothing}. {hints[key].get(name, "")}'
            yield entry.warning(text.strip(), key, position)
