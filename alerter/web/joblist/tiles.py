"""The tiles above the list of jobs. Every running job is in exactly one."""

from dataclasses import dataclass

import numpy as np

from alerter.core.roster import Ints, Mask
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG, Verdict
from alerter.web.access import Viewer
from alerter.web.published import PublishedCycle

SHADOW = "shadow"  # only a shadow rule finds the job low
# Each tile's code, by its value of the query's `verdict`.
CODES = {
    LOW.value: LOW.code,
    SHADOW: len(Verdict),
    **{verdict.value: verdict.code for verdict in (OK, YOUNG, EXEMPT, UNKNOWN)},
    "none": NONE.code,
}
_NAMES = {code: name for name, code in CODES.items()}


@dataclass(frozen=True)
class Tiles:
    """The tile of each running job, for one viewer."""

    codes: Ints
    with_shadow: bool

    def of(self, position: int) -> str:
        """The name of one job's tile."""
        return _NAMES[self.codes[position]]

    def count(self, jobs: Mask | None = None) -> dict[str, int]:
        """How many of these jobs, or of all, are in each tile."""
        counts = np.bincount(self.codes if jobs is None else self.codes[jobs], minlength=len(CODES))
        shown = (name for name in CODES if self.with_shadow or name != SHADOW)
        return {name: int(counts[CODES[name]]) for name in shown}


def tiles_of(cycle: PublishedCycle, viewer: Viewer) -> Tiles:
    """Admins see the verdicts of all rules, as in `alerter status`. Others see the live ones."""
    if not viewer.admin:
        return Tiles(cycle.verdicts, with_shadow=False)
    only_in_shadow = (cycle.verdicts_with_shadow == LOW.code) & (cycle.verdicts != LOW.code)
    return Tiles(
        np.where(only_in_shadow, CODES[SHADOW], cycle.verdicts_with_shadow),
        with_shadow=any(it.rule.shadow for it in cycle.plan.judgements.values()),
    )
