"""What the review has said against a verdict of `low`."""

from msgspec import Struct


class Objection(Struct, frozen=True, omit_defaults=True):
    """It stands until the job is reviewed again, so that its run is not fetched in every cycle."""

    job: str  # its key
    rule: str
    at: float
    reason: str  # free of the job's own figures, so that jobs can be counted by it
    worked: bool = False  # the job has worked, and is ok; otherwise it is unknown
