"""What a site's hours cost."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Prices:
    """None is a price that the site has not set."""

    currency: str
    cpu_hour: float | None
    gpu_hour: Mapping[str, float]  # by model, in lower case, and under "default"
