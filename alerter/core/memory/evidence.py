"""What a notice shows of one job. It waits in the outbox with the notice."""

from msgspec import Struct

from alerter.core.memory.diagnosis import Cause, Diagnosis
from alerter.core.units import Kind


class Strip(Struct, frozen=True, omit_defaults=True):
    """One GPU or node over the window."""

    node: str
    gpu: int | None
    levels: list[float | None]
    full: float  # the level at which a bar is full
    mean: float | None
    peak: float | None
    low: bool
    gpu_mem: float | None = None


class Evidence(Struct, frozen=True, omit_defaults=True):
    """What was measured when a notice fell due. None stands for "not measured"."""

    start: float
    end: float
    findings: list[str]
    metric: str = ""  # of the strips; none where a rule looks at the request alone
    kind: Kind = Kind.NUMBER
    stat: str = ""
    op: str = "<"
    threshold: float = 0
    shown: float = 0  # seconds that the strips cover
    strips: list[Strip] = []  # the first few of `parts`
    parts: int = 0
    low_parts: int = 0
    mean: float | None = None  # of the job as a whole, as is the next
    peak: float | None = None
    context: float = 0  # seconds that the next four cover
    cores_mean: float | None = None
    cores_peak: float | None = None
    mem_peak: float | None = None
    gpu_mean: float | None = None
    in_words: list[str] = []  # the findings, for a reader who does not know the rules' language
    diagnosis: Diagnosis | None = None  # the first release stored none

    @property
    def cause(self) -> Cause | None:
        """The cause that the diagnosis names, if any."""
        return self.diagnosis.cause if self.diagnosis else None
