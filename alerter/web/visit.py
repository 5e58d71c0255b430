"""All that a route is given."""

from collections.abc import Mapping
from dataclasses import dataclass

from werkzeug.exceptions import Forbidden

from alerter.store.state import State
from alerter.web.access import Viewer
from alerter.web.snapshot import Snapshot


@dataclass(frozen=True)
class Visit:
    snapshot: Snapshot
    viewer: Viewer
    query: Mapping[str, str]

    def state(self) -> State:
        """Opened for reading only."""
        return State(self.snapshot.config.state, self.snapshot.config.cluster)

    def admins_only(self) -> None:
        if not self.viewer.admin:
            raise Forbidden("This page is for the cluster's admins.")
