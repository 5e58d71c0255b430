"""Keeps a list's order while a reader pages through it, though each cycle changes the order."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence

_MOST_LISTS = 64


class KeptOrders:
    """The lists that were last shown, each as the keys of its jobs."""

    def __init__(self) -> None:
        self._lists: OrderedDict[Hashable, Sequence[str]] = OrderedDict()
        self._lock = threading.Lock()

    def keep(self, name: Hashable, keys: Sequence[str]) -> None:
        """Keeps this list, and drops the one that has not been read for longest."""
        with self._lock:
            self._lists[name] = keys
            self._lists.move_to_end(name)
            if len(self._lists) > _MOST_LISTS:
                self._lists.popitem(last=False)

    def get(self, name: Hashable) -> Sequence[str] | None:
        """The list of that name, if it is still kept."""
        with self._lock:
            return self._lists.get(name)
