"""All that a route is given."""

from collections.abc import Mapping
from dataclasses import dataclass

from werkzeug.exceptions import Forbidden

from alerter.state.state import State
from alerter.web.access import Viewer
from alerter.web.published import PublishedCycle


@dataclass(frozen=True)
class Visit:
    """One request: the last cycle, who asks, and the URL's query."""

    cycle: PublishedCycle
    viewer: Viewer
    query: Mapping[str, str]

    def state(self) -> State:
        """Opened for reading only."""
        return State(self.cycle.config.state, self.cycle.config.cluster)

    def admins_only(self) -> None:
        """Refuses anybody else."""
        if not self.viewer.admin:
            raise Forbidden("This page is for the cluster's admins.")
